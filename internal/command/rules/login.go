package rules

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// A Login is a spider.Authenticator that fills in a page's form as a browser's
// user would. With `body`, or on a page without such a form, it posts to the URL.
type Login struct {
	URL string

	request Request
	direct  spider.Task
	expect  func(*spider.Response) error
	allowed fetch.HostPatterns
}

// CompileLogin reads a spider's `login`. The form may post to the login page's
// own domain, or to an allowed host.
func (r *Rules) CompileLogin(value strict.Value, allowed fetch.HostPatterns) *Login {
	t := value.Table()
	l := &Login{request: CompileRequest(t, r.charset), expect: r.compileTest(t.Get("expect")).on(r), allowed: allowed}
	if !l.request.hasBody() {
		t.Require("form")
	}
	var err error
	if l.direct, err = l.request.Task(template.In(""), ""); err != nil {
		t.Errorf("%v; write {{ and }} for braces", err)
	} else if l.URL, err = spider.NormalizeURL(l.direct.URL); t.Require("url").Exists() {
		t.Get("url").Check(err)
	}
	return l
}

// Login implements spider.Authenticator.
func (l *Login) Login(_ context.Context, get func(spider.Task) (*spider.Response, error)) error {
	submission := l.direct
	if l.request.form != nil {
		page, err := get(spider.Task{URL: l.URL})
		if err != nil && !strings.Contains(err.Error(), "HTTP 405") {
			return err
		}
		if form, found := l.findForm(page); found {
			if submission, err = l.fill(page, form); err != nil {
				return err
			}
		} else if page != nil && page.URL != l.URL && l.expect != nil && l.expect(page) == nil {
			return nil // the site sent a user who is still logged in on their way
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

func (l *Login) sets(name string) bool {
	return slices.ContainsFunc(l.request.form, func(v formValue) bool { return v.name == name })
}

// findForm returns the form that has most of the configured inputs.
func (l *Login) findForm(page *spider.Response) (best spider.Node, found bool) {
	if page == nil {
		return best, false
	}
	most := 0
	for _, form := range page.CSS("form") {
		names := slices.DeleteFunc(form.CSS("[name]::attr(name)").Texts(), func(name string) bool { return !l.sets(name) })
		if len(names) > most {
			best, most = form, len(names)
		}
	}
	return best, most > 0
}

func (l *Login) fill(page *spider.Response, form spider.Node) (spider.Task, error) {
	pairs := slices.DeleteFunc(formDefaults(form), func(pair [2]string) bool { return l.sets(pair[0]) })
	for _, field := range l.request.form {
		value, _ := field.value.Text(template.In("")) // checked when compiled
		pairs = append(pairs, [2]string{field.name, value})
	}
	action, isWeb := page.Resolve(form.Attr("action"))
	if !isWeb || form.Attr("action") == "" {
		action = page.URL
	}
	trusted := fetch.Own.Across(l.URL, action) == fetch.Own
	downgrade := strings.HasPrefix(l.URL, "https:") && !strings.HasPrefix(action, "https:")
	if !trusted && (downgrade || !sameDomain(l.URL, action) && !l.allowed.Match(spider.Host(action))) {
		return spider.Task{}, fmt.Errorf("the form would send the credentials to %s; if that is right, list its host in allow_hosts (never plain http from https)", action)
	}

	// A form without a method is most often sent by a script, and never as a GET.
	task := spider.Task{URL: action, Method: strings.ToUpper(cmp.Or(form.Attr("method"), "POST")), Untrusted: !trusted}
	submit(&task, pairs, page.FormEscape)
	if task.Header != nil {
		scheme, _, _ := strings.Cut(page.URL, ":")
		task.Header["Referer"], task.Header["Origin"] = page.URL, scheme+"://"+spider.Host(page.URL)
	}
	return task, nil
}

// formDefaults returns what a form sends when its first button is pressed.
func formDefaults(form spider.Node) (pairs [][2]string) {
	pressed := false
	for _, control := range form.CSS("input:not([disabled]), select:not([disabled]), textarea:not([disabled]), button:not([disabled])") {
		value, kind := control.Attr("value"), strings.ToLower(control.Attr("type"))
		switch {
		case kind == "submit" || kind == "" && control.Tag() == "button":
			if pressed {
				continue
			}
			pressed = true
		case kind == "checkbox" || kind == "radio":
			if len(control.CSS("[checked]")) == 0 {
				continue
			}
			value = cmp.Or(value, "on")
		case kind == "button" || kind == "reset" || kind == "file" || kind == "image":
			continue
		case control.Tag() == "textarea":
			value = control.Text()
		case control.Tag() == "select":
			if options := slices.Concat(control.CSS("option[selected]"), control.CSS("option")); len(options) > 0 {
				value = append(options[0].CSS("::attr(value)"), options[0]).Text()
			}
		}
		if name := control.Attr("name"); name != "" {
			pairs = append(pairs, [2]string{name, value})
		}
	}
	return pairs
}

func sameDomain(a, b string) bool {
	domain := func(address string) string {
		name := (&url.URL{Host: spider.Host(address)}).Hostname()
		if registered, err := publicsuffix.EffectiveTLDPlusOne(name); err == nil && strings.Trim(name, "0123456789.") != "" {
			return registered
		}
		return spider.Host(address)
	}
	return domain(a) == domain(b)
}
