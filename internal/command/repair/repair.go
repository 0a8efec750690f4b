// Package repair mends page rules after a site has changed. It looks for the selectors under
// which today's pages give the values and links of the last good batch.
package repair

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// A Job is one spider to repair.
type Job struct {
	// Pages is the spider's table of rules, and Rules the same compiled.
	Pages strict.Value
	Rules *rules.Rules
	// FirstRule reads the first tasks.
	FirstRule string
	Zone      *time.Location
	Store     store.Store
	Site      Site
}

// ErrNoBaseline says that there is no good batch to compare with.
var ErrNoBaseline = errors.New("there is no earlier done batch to compare with")

// A mender holds the state of one repair.
type mender struct {
	*Job
	baseline *baseline
	report   *Report
	// reached has, for each rule, some known tasks that the mended rules before it lead to.
	reached map[string][]spider.Task
}

// Run compares the newest batch's pages with its baseline. It changes nothing.
func (j *Job) Run(ctx context.Context) (*Report, error) {
	newest, err := state.Find(ctx, j.Store, state.Newest)
	if state.IgnoreNoBatch(err) != nil {
		return nil, err
	}
	if newest.Baseline == 0 {
		return nil, ErrNoBaseline
	}
	m := &mender{Job: j, reached: map[string][]spider.Task{}, report: &Report{Batch: newest.Number, Baseline: newest.Baseline}}
	if m.baseline, err = loadBaseline(ctx, j.Store, &newest); err != nil {
		return nil, err
	}
	for _, name := range j.Rules.InCrawlOrder(j.FirstRule) {
		if err := m.mendRule(ctx, name); err != nil {
			return nil, err
		}
	}
	for _, change := range m.report.Changes {
		if change.New != nil {
			m.report.Patch.Replace(change.Old, *change.New)
		}
	}
	return m.report, ctx.Err()
}

// A ruleMender mends one page rule.
type ruleMender struct {
	*mender
	name  string
	table *strict.Table
	pages *pageSet
	// each is the rule's selector of rows once that is mended, or nil.
	each *rules.Field
	// links has the task of each request that was met, and claimed marks those that a working follow makes.
	links   map[string]spider.Task
	claimed map[string]bool
}

func (m *mender) mendRule(ctx context.Context, name string) error {
	r := &ruleMender{mender: m, name: name, table: m.Pages.Unread().Table().Get(name).Table()}
	r.links = map[string]spider.Task{}
	r.claimed = map[string]bool{}
	hasFields := len(r.table.Get("fields").Table().Keys()) > 0
	isDetail := hasFields && !r.table.Get("each").Exists() && !m.Rules.Merges(name)
	var err error
	if r.pages, err = m.gather(ctx, name, isDetail); err != nil {
		return err
	}
	if len(r.pages.learnt) == 0 {
		if len(m.baseline.byRule[name]) > 0 || name == m.FirstRule {
			m.report.Unseen = append(m.report.Unseen, name)
		}
		return nil
	}
	if err := r.mendItems(ctx); err != nil {
		return err
	}
	if err := r.mendFollows(ctx); err != nil {
		return err
	}
	r.mendCondition("expect", r.table.Get("expect"))
	if render := r.table.Get("render"); render.IsTable() {
		r.mendCondition("render.wait_for", render.Table().Get("wait_for"))
	}
	return nil
}

func (r *ruleMender) note(change *Change) {
	change.Rule = r.name
	r.report.Changes = append(r.report.Changes, change)
}

// mendCondition gives a selector that matches on no page the successor of a field that had the same one.
func (r *ruleMender) mendCondition(name string, value strict.Value) {
	old := selectorOf(value)
	compiled := r.compile(old)
	if compiled == nil || slices.ContainsFunc(r.pages.learnt, func(p *page) bool { return len(p.scope.Select(compiled)) > 0 }) {
		return
	}
	for _, change := range r.report.Changes {
		isTwin := change.Rule == r.name && change.New != nil && selectorOf(change.Old) == old
		if isTwin && (name == "expect" || change.New.Selector() == learn.Field{CSS: change.New.CSS}) {
			r.note(&Change{Name: name, Old: value, New: new(change.New.Selector()), Detail: "as for " + change.Name})
			return
		}
	}
	r.note(&Change{Name: name, Old: value, Detail: "it matches on no page, and only you know what a good page must have"})
}

// Selector compiles the selector of a config's value. It returns nil if there is none that reads the page.
func Selector(value strict.Value, zone *time.Location) *rules.Field {
	return compile(selectorOf(value), zone)
}

func (m *mender) compile(field learn.Field) *rules.Field { return compile(field, m.Zone) }

// compile returns nil for a field that does not read the page itself.
func compile(field learn.Field, zone *time.Location) *rules.Field {
	if field.Selector() == (learn.Field{FromPage: field.FromPage}) || field.Value != "" {
		return nil
	}
	compiled, err := rules.CompileField(field.TOML(), zone)
	if err != nil {
		return nil
	}
	return compiled
}

// fieldOf reads a config's selector and how its match is read. It is empty for one that reads a header.
func fieldOf(value strict.Value) learn.Field {
	value = value.Unread()
	if !value.IsTable() {
		return learn.Field{CSS: value.Filled("")}
	}
	t := value.Table()
	if t.Get("header").Exists() || t.Get("value").Exists() {
		return learn.Field{}
	}
	text := func(key string) string { return t.Get(key).Filled("") }
	return learn.Field{
		CSS: text("css"), XPath: text("xpath"), Label: text("label"), Pairs: text("pairs"), JSON: text("json"), Re: text("re"),
		Type: strings.TrimSuffix(text("type"), "string"), Decimal: text("decimal"), Layout: text("layout"),
		All: t.Get("all").Bool(false), FromPage: text("from") == "page",
	}
}

func selectorOf(value strict.Value) learn.Field { return fieldOf(value).Selector() }
