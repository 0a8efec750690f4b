package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"github.com/recrawl/recrawl/spider"
)

const sendTimeout = 10 * time.Second

type hookSettings struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// A service is how one kind of bot takes a message.
type service struct {
	// maxText is in bytes, with room for the rest of a body that is limited as a whole.
	maxText int
	// escape keeps a site's text from mentioning people or making links.
	escape *strings.Replacer
	signs  bool
	build  func(p *post, secret, text string, alerts []alert)
	// code is the path of a status inside HTTP 200, which must be 0.
	code string
}

type post struct {
	url    url.URL
	header http.Header
	body   any
}

type object = map[string]any

var noTags = strings.NewReplacer("<", "＜")

var services = map[string]service{
	"feishu": {maxText: 9000, escape: noTags, signs: true, code: "code", build: func(p *post, secret, text string, _ []alert) {
		body := object{"msg_type": "text", "content": object{"text": text}}
		if p.body = body; secret != "" {
			// Unlike DingTalk's, the time and the secret are the key, and nothing is signed.
			timestamp := strconv.FormatInt(time.Now().Unix(), 10)
			body["timestamp"], body["sign"] = timestamp, base64.StdEncoding.EncodeToString(sign(timestamp+"\n"+secret, ""))
		}
	}},
	"dingtalk": {maxText: 4000, escape: noTags, signs: true, code: "errcode", build: func(p *post, secret, text string, _ []alert) {
		if p.body = (object{"msgtype": "text", "text": object{"content": text}}); secret != "" {
			query, timestamp := p.url.Query(), strconv.FormatInt(time.Now().UnixMilli(), 10)
			query.Set("timestamp", timestamp)
			query.Set("sign", base64.StdEncoding.EncodeToString(sign(secret, timestamp+"\n"+secret)))
			p.url.RawQuery = query.Encode()
		}
	}},
	"wecom": {maxText: 2048, escape: noTags, code: "errcode", build: func(p *post, _, text string, _ []alert) {
		p.body = object{"msgtype": "text", "text": object{"content": text}}
	}},
	"slack": {maxText: 4000, escape: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;"), build: func(p *post, _, text string, _ []alert) {
		p.body = object{"text": text, "mrkdwn": false, "unfurl_links": false}
	}},
	"webhook": {maxText: 1 << 30, escape: strings.NewReplacer(), signs: true, build: func(p *post, secret, text string, alerts []alert) {
		body := spider.AppendJSON(nil, object{"text": text, "alerts": alerts})
		if p.body = spider.RawJSON(body); secret != "" {
			p.header.Set("X-Recrawl-Signature", "sha256="+hex.EncodeToString(sign(secret, string(body))))
		}
	}},
}

func sign(key, message string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return mac.Sum(nil)
}

func (s *settings) channels() (channels []*channel, err error) {
	for name, hook := range map[string]*hookSettings{"feishu": s.Feishu, "dingtalk": s.DingTalk, "wecom": s.WeCom, "slack": s.Slack, "webhook": s.Webhook} {
		if hook == nil {
			continue
		}
		c, err := hook.channel(name, services[name])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		channels = append(channels, c)
	}
	if s.Email != nil {
		c, err := s.Email.channel()
		if err != nil {
			return nil, fmt.Errorf("email: %w", err)
		}
		channels = append(channels, c)
	}
	if len(channels) == 0 {
		return nil, errors.New(`it needs one of feishu, dingtalk, wecom, slack, webhook or email, as slack = { url = "…" }`)
	}
	return channels, nil
}

func (h *hookSettings) channel(name string, s service) (*channel, error) {
	address, err := url.Parse(h.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("url must be an http or https URL")
	}
	if h.Secret != "" && !s.signs {
		return nil, errors.New("this service takes no secret; its URL is the credential")
	}
	// DingTalk and WeCom take 20 messages a minute, the fewest of all.
	pace := rate.NewLimiter(rate.Every(6*time.Second), 10)
	return &channel{name: name, send: func(ctx context.Context, text string, alerts []alert) error {
		parts := split(s.escape.Replace(text), s.maxText)
		if !pace.AllowN(time.Now(), len(parts)) {
			return errors.New("waiting, to stay within the service's messages a minute")
		}
		for _, part := range parts {
			p := post{url: *address, header: http.Header{"Content-Type": {"application/json; charset=utf-8"}}}
			s.build(&p, h.Secret, part, alerts)
			if err := p.send(ctx, s.code); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// maxParts bounds the messages that one text becomes. The rest is left out.
const maxParts = 5

// split cuts between lines where it can, and never within a character.
func split(text string, size int) (parts []string) {
	const more = "\n…"
	for len(text) > size {
		at := size - len(more)
		for !utf8.RuneStart(text[at]) {
			at--
		}
		if line := strings.LastIndexByte(text[:at], '\n'); line > 0 {
			at = line
		}
		if len(parts) == maxParts-1 {
			return append(parts, text[:at]+more)
		}
		parts, text = append(parts, text[:at]), strings.TrimLeft(text[at:], "\n")
	}
	return append(parts, text)
}

// A redirect would turn the POST into a GET that seems to succeed.
var client = http.Client{Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (p *post) send(ctx context.Context, codePath string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url.String(), bytes.NewReader(spider.AppendJSON(nil, p.body)))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header = p.header
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which is a secret
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	// Older Feishu bots name it StatusCode.
	code := cmp.Or(gjson.GetBytes(answer, codePath).Raw, gjson.GetBytes(answer, "StatusCode").Raw)
	if response.StatusCode/100 != 2 || codePath != "" && code != "0" {
		return fmt.Errorf("it answered HTTP %d: %.300s", response.StatusCode, bytes.TrimSpace(answer))
	}
	return err
}
