package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/recrawl/recrawl/spider"
)

// barrier matches a host or path segment that stands between a crawler and its page.
var barrier = regexp.MustCompile(`(?i)^[^?]*/(?:log_?in|sign[_-]?in|passport|sso|captcha|verify)(?:$|[/.?;])`)

// vet applies the rule's gone and expect.
func (p *reading) vet() error {
	if p.rule.gone != nil && p.rule.gone.check(p) == nil {
		return spider.ErrGone
	}
	if p.rule.expect != nil {
		if err := p.rule.expect.check(p); err != nil {
			return fmt.Errorf("%w: expect: %w", spider.ErrRetry, cmp.Or(p.page.Err(), err))
		}
	} else if from := p.page.Task.URL; from != p.page.URL && barrier.MatchString(p.page.URL) && !barrier.MatchString(from) {
		return fmt.Errorf("%w: it redirects to %s, which looks like a login or a captcha; if it is not, set expect", spider.ErrRetry, p.page.URL)
	}
	return nil
}

// challenge matches what a site says in place of a page that it withholds.
var challenge = regexp.MustCompile(`(?i)验证码|(?:安全|人机|滑块|滑动)验证|(?:访问|请求|操作)(?:过于|太)?频繁|访问(?:异常|受限)|` +
	`captcha|(?:are you|not) a robot|verify (?:that )?you are (?:a )?human|too many requests|unusual traffic`)

// Such a page is short. One with the site's menus has more text, and may well mention
// a captcha in its login box.
const (
	challengeRunes = 300
	challengeBytes = 16 << 10
)

// vetResult keeps a captcha that is sent with status 200 from passing for an empty
// page, which would end a list and make its items look removed.
func (p *reading) vetResult() error {
	if p.rule.expect != nil || len(p.result.Tasks) > 0 || len(p.result.Items) > 1 || len(p.result.Notes) == 0 {
		return nil
	}
	values := 0
	for i := 0; len(p.result.Items) == 1 && i < len(p.rule.fields); i++ {
		if f := p.rule.fields[i]; f.query.value == nil && !spider.Blank(p.result.Items[0].Fields.Get(f.name)) {
			values++
		}
	}
	// A heading or a title is found on any page.
	if values > 1 || len(p.page.Body) > challengeBytes || !strings.Contains(p.page.Header.Get("Content-Type"), "html") || p.page.IsJSON() {
		return nil
	}
	if text := p.page.CSS("html").Text(); utf8.RuneCountInString(text) <= challengeRunes && challenge.MatchString(text) {
		return fmt.Errorf("%w: it says %q, which looks like a captcha or a ban; if it is not, set expect", spider.ErrRetry, excerpt(text))
	}
	return nil
}
