package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/recrawl/recrawl/spider"
)

// A service is how one kind of bot takes a message.
type service struct {
	// maxText is in bytes, with room for the rest of a body that is limited as a whole.
	maxText int
	// escape keeps a site's text from mentioning people or making links.
	escape *strings.Replacer
	// signs says that the service takes a secret.
	signs bool
	// build sets the body of a post, and signs the post if there is a secret.
	build func(p *post, secret, text string, alerts []alert)
	// codePath is the JSON path of a status in an answer of HTTP 200. Any status but 0 is a failure.
	codePath string
}

type object = map[string]any

var (
	escapeTags    = strings.NewReplacer("<", "＜")
	escapeSlack   = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	escapeNothing = strings.NewReplacer()
)

var services = map[string]service{
	"feishu":   {maxText: 9000, escape: escapeTags, signs: true, codePath: "code", build: buildFeishu},
	"dingtalk": {maxText: 4000, escape: escapeTags, signs: true, codePath: "errcode", build: buildDingTalk},
	"wecom":    {maxText: 2048, escape: escapeTags, codePath: "errcode", build: buildWeCom},
	"slack":    {maxText: 4000, escape: escapeSlack, build: buildSlack},
	"webhook":  {maxText: 1 << 30, escape: escapeNothing, signs: true, build: buildWebhook},
}

func buildFeishu(p *post, secret, text string, _ []alert) {
	body := object{"msg_type": "text", "content": object{"text": text}}
	if secret != "" {
		// Feishu makes the key from the time and the secret, and signs an empty message.
		timestamp := strconv.FormatInt(time.Now().Unix(), 10)
		body["timestamp"] = timestamp
		body["sign"] = base64.StdEncoding.EncodeToString(sign(timestamp+"\n"+secret, ""))
	}
	p.body = body
}

func buildDingTalk(p *post, secret, text string, _ []alert) {
	p.body = object{"msgtype": "text", "text": object{"content": text}}
	if secret != "" {
		timestamp := strconv.FormatInt(time.Now().UnixMilli(), 10)
		query := p.url.Query()
		query.Set("timestamp", timestamp)
		query.Set("sign", base64.StdEncoding.EncodeToString(sign(secret, timestamp+"\n"+secret)))
		p.url.RawQuery = query.Encode()
	}
}

func buildWeCom(p *post, _, text string, _ []alert) {
	p.body = object{"msgtype": "text", "text": object{"content": text}}
}

func buildSlack(p *post, _, text string, _ []alert) {
	p.body = object{"text": text, "mrkdwn": false, "unfurl_links": false}
}

func buildWebhook(p *post, secret, text string, alerts []alert) {
	body := spider.AppendJSON(nil, object{"text": text, "alerts": alerts})
	p.body = spider.RawJSON(body)
	if secret != "" {
		p.header.Set("X-Recrawl-Signature", "sha256="+hex.EncodeToString(sign(secret, string(body))))
	}
}

// sign returns the HMAC-SHA256 of a message.
func sign(key, message string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return mac.Sum(nil)
}
