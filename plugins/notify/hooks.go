package notify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"github.com/recrawl/recrawl/spider"
)

const (
	sendTimeout = 10 * time.Second
	// maxKeyword is in characters.
	maxKeyword = 50
	// maxAnswer is how many bytes of a service's answer are read.
	maxAnswer = 1 << 10
	// A burst and a minute's steady rate together make 20 messages. That is what
	// DingTalk and WeCom take in a minute, the fewest of all services.
	messageBurst    = 10
	messageInterval = 6 * time.Second
)

type hookSettings struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
	// Keyword starts every message, for a bot that takes only messages with that word.
	Keyword string `json:"keyword"`
}

// A post is one HTTP request to a service.
type post struct {
	url    url.URL
	header http.Header
	body   any
}

// channels returns a channel for each service that the settings name.
func (s *destinations) channels() (channels []*channel, err error) {
	hooks := map[string]*hookSettings{"feishu": s.Feishu, "dingtalk": s.DingTalk, "wecom": s.WeCom, "slack": s.Slack, "webhook": s.Webhook}
	for name, hook := range hooks {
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
	return channels, nil
}

func (h *hookSettings) channel(name string, s service) (*channel, error) {
	address, err := url.Parse(h.URL)
	if err != nil || !isHTTP(address) {
		return nil, errors.New("url must be an http or https URL")
	}
	if h.Secret != "" && !s.signs {
		return nil, errors.New("this service takes no secret; its URL is the credential")
	}
	if utf8.RuneCountInString(h.Keyword) > maxKeyword {
		return nil, fmt.Errorf("keyword may have up to %d characters", maxKeyword)
	}
	limiter := rate.NewLimiter(rate.Every(messageInterval), messageBurst)
	send := func(ctx context.Context, text string, alerts []alert) error {
		allowed := limiter.Allow()
		if !allowed {
			return errors.New("waiting, to stay within the service's messages a minute")
		}
		p := post{url: *address, header: http.Header{"Content-Type": {"application/json; charset=utf-8"}}}
		s.build(&p, h.Secret, text, alerts)
		return p.send(ctx, s.codePath)
	}
	return &channel{name: name, send: send, split: func(text string) []string { return h.parts(s, text) }}, nil
}

// continued starts each part but the first. So all of them have the word "recrawl", which a bot may filter by.
const continued = "recrawl, continued:\n"

// parts returns the messages that a text becomes for a service.
func (h *hookSettings) parts(s service, text string) []string {
	keyword := ""
	if h.Keyword != "" {
		keyword = h.Keyword + " "
	}
	parts := split(s.escape.Replace(text), s.maxText-len(keyword)-len(continued))
	for i := range parts {
		if i > 0 {
			parts[i] = continued + parts[i]
		}
		parts[i] = keyword + parts[i]
	}
	return parts
}

func isHTTP(address *url.URL) bool {
	return address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}

// maxParts bounds the messages that one text becomes. The rest is left out.
const maxParts = 5

// split cuts text into parts of at most size bytes. It cuts between lines where it can, and never within a character.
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
		parts = append(parts, text[:at])
		text = strings.TrimLeft(text[at:], "\n")
	}
	return append(parts, text)
}

// client follows no redirect, which would turn the POST into a GET that seems to succeed.
var client = http.Client{
	Timeout:       sendTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// send posts the message and checks the answer. Its errors leave out the URL, which is a secret.
func (p *post) send(ctx context.Context, codePath string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url.String(), bytes.NewReader(spider.AppendJSON(nil, p.body)))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header = p.header
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	succeeded := response.StatusCode/100 == 2
	if succeeded && codePath != "" {
		// Older Feishu bots name it StatusCode.
		code := cmp.Or(gjson.GetBytes(answer, codePath).Raw, gjson.GetBytes(answer, "StatusCode").Raw)
		succeeded = code == "0"
	}
	if !succeeded {
		return fmt.Errorf("it answered HTTP %d: %.300s", response.StatusCode, bytes.TrimSpace(answer))
	}
	return err
}
