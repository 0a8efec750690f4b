package rules

import (
	"errors"
	"fmt"
	"strings"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// A test is the `expect` or `gone` of a rule.
type test struct {
	*query
	equals []string // any of them
}

func (r *Rules) compileTest(value strict.Value) *test {
	if !value.Exists() {
		return nil
	}
	t := &test{query: r.compileQuery(value, true)}
	if value.IsTable() {
		for _, option := range value.Table().Get("equals").List() {
			t.equals = append(t.equals, scalarText(option))
		}
	}
	return t
}

func scalarText(value strict.Value) string {
	if value.IsText() {
		return value.Text("")
	}
	return string(value.JSON())
}

// CompileExpect reads an `expect` for a document that is not a page.
func CompileExpect(value strict.Value) func(*spider.Response) error {
	r := &Rules{}
	return r.compileTest(value).on(r)
}

// on returns nil for a test that is not set.
func (t *test) on(r *Rules) func(*spider.Response) error {
	if t == nil {
		return nil
	}
	return func(page *spider.Response) error { return t.check(&reading{Rules: r, page: page}) }
}

// check returns nil if the page passes.
func (t *test) check(p *reading) error {
	lookup := p.lookup()
	match, found := t.first(p, p.page.Root(), lookup)
	if !found {
		return errors.New(t.whyNothing(p, p.page.Root(), lookup))
	}
	if len(t.equals) == 0 {
		// An empty list or a code of 0 is what a good answer has, but no sign of a page that is gone.
		if match.Value() == spider.RawJSON("false") || p.rule != nil && t == p.rule.gone && !isTrue(match) {
			return fmt.Errorf("%s is false", t.text)
		}
		return nil
	}
	for _, wanted := range t.equals {
		if match.Text() == wanted {
			return nil
		}
	}
	return fmt.Errorf("%s is %q, not %q", t.text, excerpt(match.Text()), strings.Join(t.equals, `" or "`))
}
