package rules

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/recrawl/recrawl/spider"
)

// loginURL matches a URL whose host or path looks like that of a login or a captcha.
var loginURL = regexp.MustCompile(`(?i)^[^?]*/(?:log_?in|sign[_-]?in|passport|sso|captcha|verify)(?:$|[/.?;])`)

// checkPage applies the rule's gone and expect. Without an expect, it refuses a
// redirect to a login page.
func (p *pageParser) checkPage() error {
	if p.rule.gone != nil && p.rule.gone.check(p) == nil {
		return spider.ErrGone
	}
	if p.rule.expect == nil {
		return p.checkRedirect()
	}
	err := p.rule.expect.check(p)
	if err == nil {
		return nil
	}
	// A page that cannot be read explains more than the match that it lacks.
	if unreadable := p.page.Err(); unreadable != nil {
		err = unreadable
	}
	return fmt.Errorf("%w: expect: %w", spider.ErrRetry, err)
}

func (p *pageParser) checkRedirect() error {
	from := p.page.Task.URL
	to := p.page.URL
	if from != to && loginURL.MatchString(to) && !loginURL.MatchString(from) {
		return fmt.Errorf("%w: it redirects to %s, which looks like a login or a captcha; if it is not, set expect", spider.ErrRetry, to)
	}
	return nil
}

// challengeText matches what a site says in place of a page that it withholds.
var challengeText = regexp.MustCompile(`(?i)验证码|(?:安全|人机|滑块|滑动)验证|(?:访问|请求|操作)(?:过于|太)?频繁|访问(?:异常|受限)|` +
	`captcha|(?:are you|not) a robot|verify (?:that )?you are (?:a )?human|too many requests|unusual traffic`)

// Such a page is short. One with the site's menus has more text, and may well mention
// a captcha in its login box.
const (
	challengeRunes = 300
	challengeBytes = 16 << 10
)

// checkForCaptcha keeps a captcha that is sent with status 200 from passing for an empty
// page, which would end a list and make its items look removed.
func (p *pageParser) checkForCaptcha() error {
	if p.rule.expect != nil || !p.foundAlmostNothing() {
		return nil
	}
	isHTML := strings.Contains(p.page.Header.Get("Content-Type"), "html")
	if len(p.page.Body) > challengeBytes || !isHTML || p.page.IsJSON() {
		return nil
	}
	if text := p.page.CSS("html").Text(); utf8.RuneCountInString(text) <= challengeRunes && challengeText.MatchString(text) {
		return fmt.Errorf("%w: it says %q, which looks like a captcha or a ban; if it is not, set expect", spider.ErrRetry, excerpt(text))
	}
	return nil
}

// outageText matches what a site says while it is down.
var outageText = regexp.MustCompile(`(?i)(?:under|undergoing|down for|closed for|scheduled) maintenance|maintenance (?:mode|in progress)|` +
	`^\W*(?:site )?maintenance\W*$|(?:temporarily|service) unavailable|be (?:right back|back soon|back shortly)|` +
	`internal server error|bad gateway|gateway time-?out|database (?:connection|error)|` +
	`(?:系统|网站|服务器?)(?:正在)?(?:维护|升级|繁忙)|(?:维护|升级)中|服务暂时?不可用`)

// checkForOutage keeps a maintenance page that is sent with status 200 from ending a list.
// It reads the title and the headings, and the whole text of a short page.
func (p *pageParser) checkForOutage() error {
	if p.rule.expect != nil || p.page.IsJSON() {
		return nil
	}
	texts := p.page.CSS("title, h1, h2").Texts()
	if text := p.page.CSS("body").Text(); utf8.RuneCountInString(text) <= challengeRunes {
		texts = append(texts, text)
	}
	for _, text := range texts {
		if outageText.MatchString(text) {
			return fmt.Errorf("%w: it says %q, which looks like an outage and not the end of the list; if it is the end, set expect",
				spider.ErrRetry, excerpt(text))
		}
	}
	return nil
}

// foundAlmostNothing reports whether something was missing, and the page gave no
// link and at most one value. Any page has a heading or a title to give that one.
func (p *pageParser) foundAlmostNothing() bool {
	if len(p.result.Tasks) > 0 || len(p.result.Items) > 1 || len(p.result.Notes) == 0 {
		return false
	}
	if len(p.result.Items) == 0 {
		return true
	}
	values := 0
	for _, f := range p.rule.fields {
		if !f.query.isTemplate() && !spider.Blank(p.result.Items[0].Fields.Get(f.name)) {
			values++
		}
	}
	return values <= 1
}
