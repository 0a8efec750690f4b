package rules

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// A condition is the `expect` or `gone` of a rule.
type condition struct {
	*query
	equals []string // the match must equal one of these, if there are any
}

func (r *Rules) compileCondition(value strict.Value) *condition {
	if !value.Exists() {
		return nil
	}
	c := &condition{query: r.compileQuery(value, true)}
	if value.IsTable() {
		for _, option := range value.Table().Get("equals").List() {
			c.equals = append(c.equals, scalarText(option))
		}
	}
	return c
}

func scalarText(value strict.Value) string {
	if value.IsText() {
		return value.Filled("")
	}
	return string(value.JSON())
}

// CompileExpect reads an `expect` for a document that is not a page.
func CompileExpect(value strict.Value) func(*spider.Response) error {
	r := &Rules{}
	return r.compileCondition(value).asFunc(r)
}

// asFunc returns a function that checks any page, or nil if the condition is not set.
func (c *condition) asFunc(r *Rules) func(*spider.Response) error {
	if c == nil {
		return nil
	}
	return func(page *spider.Response) error {
		return c.check(&pageParser{Rules: r, page: page, opened: time.Now()})
	}
}

// check returns nil if the page passes.
func (c *condition) check(p *pageParser) error {
	lookup := p.lookup()
	match, found := c.first(p, p.page.Root(), lookup)
	if !found {
		return errors.New(c.whyNothing(p, p.page.Root(), lookup))
	}
	if len(c.equals) == 0 {
		// An empty list or a 0 is enough for expect, since good answers have them.
		// It is not enough for gone: "deleted": 0 means that the page is there.
		isGone := p.rule != nil && c == p.rule.gone
		if match.Value() == spider.RawJSON("false") || (isGone && !isTrue(match)) {
			return fmt.Errorf("%s is false", c.text)
		}
		return nil
	}
	for _, wanted := range c.equals {
		if match.Text() == wanted {
			return nil
		}
	}
	return fmt.Errorf("%s is %q, not %q", c.text, excerpt(match.Text()), strings.Join(c.equals, `" or "`))
}
