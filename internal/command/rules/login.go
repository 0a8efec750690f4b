package rules

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/spider"
)

// A Login is a spider.Authenticator that fills in a page's form as a browser's
// user would. With `body`, or on a page without such a form, it posts to the URL.
type Login struct {
	URL string
	// Accounts is set if there are several. Each is a Login with its own values.
	Accounts []download.Account

	request Request
	expect  func(*spider.Response) error
	allowed fetch.HostPatterns
}

// CompileLogin reads a spider's `login`. The form may post to the login page's
// own domain, or to an allowed host.
func (r *Rules) CompileLogin(value strict.Value, allowed fetch.HostPatterns) *Login {
	t := value.Table()
	l := &Login{request: CompileRequest(t, r.charset), expect: r.compileCondition(t.Get("expect")).asFunc(r), allowed: allowed}
	accounts := t.Get("accounts")
	if !l.request.hasBody() && !accounts.Exists() {
		t.Require("form")
	}
	direct, err := l.request.Task(template.In(""), "")
	if err != nil {
		t.Errorf("%v; set it in vars, or write {{ and }} for braces", err)
		return l
	}
	address := t.Require("url")
	if address.Exists() {
		l.URL, err = spider.NormalizeURL(direct.URL)
		address.Check(err)
	}
	if accounts.Exists() {
		l.Accounts = r.compileAccounts(l, value, accounts)
	}
	return l
}

// Login implements spider.Authenticator.
func (l *Login) Login(ctx context.Context, get func(spider.Task) (*spider.Response, error)) error {
	lookup := template.In("").During(ctx)
	// This is what is sent if there is no form to fill in.
	submission, err := l.request.Task(lookup, "")
	if err != nil {
		return err
	}
	if l.request.form != nil {
		address, _ := spider.NormalizeURL(submission.URL) // CompileLogin has checked it
		page, err := get(spider.Task{URL: address})
		// A URL that refuses GET has no form to fill in, and takes the values directly.
		if err != nil && fetch.StatusOf(err) != http.StatusMethodNotAllowed {
			return err
		}
		if form := l.findForm(page); form != nil {
			if submission, err = l.fill(page, form, lookup); err != nil {
				return err
			}
		} else if l.stillLoggedIn(page, address) {
			return nil
		}
	}
	answer, err := get(submission)
	if err != nil || l.expect == nil {
		return err
	}
	if err := l.expect(answer); err != nil {
		return fmt.Errorf("the answer from %s fails expect (wrong user name or password?): %w", answer.URL, err)
	}
	return nil
}

// stillLoggedIn reports whether the login page redirected to one that passes expect.
func (l *Login) stillLoggedIn(page *spider.Response, address string) bool {
	redirected := page != nil && page.URL != address
	return redirected && l.expect != nil && l.expect(page) == nil
}

// findForm returns the form that has most of the configured inputs, or nil.
func (l *Login) findForm(page *spider.Response) (best *spider.Form) {
	if page == nil {
		return nil
	}
	most := 0
	for _, form := range page.Forms() {
		count := 0
		for _, input := range l.request.form {
			if form.Has(input.name) {
				count++
			}
		}
		if count > most {
			best = form
			most = count
		}
	}
	return best
}

// fill returns the request that submits a form, with the configured values in
// place of its own.
func (l *Login) fill(page *spider.Response, form *spider.Form, lookup template.Lookup) (spider.Task, error) {
	configured, _ := l.request.fillForm(lookup) // CompileLogin has checked the templates
	// A form without a method is most often sent by a script, and never as a GET.
	how := spider.Submission{Values: configured, DefaultMethod: http.MethodPost, NoButton: l.request.sets(spider.PostbackTarget)}
	// The script of a form whose action is no URL most often posts to the page.
	how.DefaultAction = page.URL
	task, err := form.Submit(how)
	if err != nil {
		return task, fmt.Errorf("the login form cannot be sent: %w", err)
	}
	action := task.URL
	if task.Method == http.MethodGet {
		action, _, _ = strings.Cut(action, "?") // the query holds the credentials
	}
	trusted := fetch.Own.Across(l.URL, action) == fetch.Own
	if !trusted && !l.mayPostTo(action) {
		return spider.Task{}, fmt.Errorf("the form would send the credentials to %s; "+
			"if that is right, list its host in allow_hosts (never plain http from https)", action)
	}

	task.Untrusted = !trusted
	if task.Header != nil {
		task.Header["Referer"] = page.URL
	}
	return task, nil
}

// mayPostTo reports whether the credentials may go to a URL of another site.
func (l *Login) mayPostTo(action string) bool {
	if strings.HasPrefix(l.URL, "https:") && !strings.HasPrefix(action, "https:") {
		return false
	}
	return registeredDomain(l.URL) == registeredDomain(action) || l.allowed.Match(spider.Host(action))
}

// registeredDomain returns example.co.uk for a URL of login.example.co.uk. For an
// IP address or a host without such a domain, it returns the host with its port.
func registeredDomain(address string) string {
	host := spider.Host(address)
	name := (&url.URL{Host: host}).Hostname()
	isIPv4 := strings.Trim(name, "0123456789.") == ""
	domain, err := publicsuffix.EffectiveTLDPlusOne(name)
	if err != nil || isIPv4 {
		return host
	}
	return domain
}
