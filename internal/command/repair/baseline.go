package repair

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// A baseline is what the last good batch gave, as far as it is needed to learn from.
type baseline struct {
	store store.Store
	// number is the batch whose tasks are known. Its pages and older ones show the site as it was.
	number int

	rows      []store.ItemRow
	byRequest map[store.RequestID][]int
	byKey     map[string]int
	byRule    map[string][]int
	known     map[store.RequestID]bool
}

func loadBaseline(ctx context.Context, s store.Store, newest *state.Record) (*baseline, error) {
	b := &baseline{
		store: s, number: newest.Baseline, known: map[store.RequestID]bool{},
		byRequest: map[store.RequestID][]int{}, byKey: map[string]int{}, byRule: map[string][]int{},
	}
	batch := newest.Baseline
	if newest.Incremental {
		batch = state.Cumulative
	}
	var err error
	if b.rows, err = state.SampleItems(ctx, s, batch); err != nil {
		return nil, err
	}
	for i, row := range b.rows {
		_, _, key := row.ID.Parts()
		b.byRequest[row.Request] = append(b.byRequest[row.Request], i)
		b.byRule[row.Page] = append(b.byRule[row.Page], i)
		b.byKey[key] = i
	}
	return b, nil
}

// isKnown reports whether the baseline made a request.
func (b *baseline) isKnown(ctx context.Context, request store.RequestID) (bool, error) {
	if known, asked := b.known[request]; asked || len(b.byRequest[request]) > 0 {
		return known || !asked, nil
	}
	outcomes, err := store.Read(ctx, b.store, func(r store.Reader) ([][]extensions.Outcome, error) {
		return r.Outcomes(b.number, []store.RequestID{request})
	})
	if err != nil {
		return false, err
	}
	b.known[request] = len(outcomes[0]) > 0
	return b.known[request], nil
}

// maxItems bounds the items that are looked for on one page.
const maxItems = 300

// items returns the fields of rows, by their indexes.
func (b *baseline) items(ctx context.Context, rows []int) ([]spider.Fields, error) {
	rows = rows[:min(len(rows), maxItems)]
	refs := make([]store.VersionRef, len(rows))
	for i, row := range rows {
		refs[i] = store.VersionRef{ID: b.rows[row].ID, Version: b.rows[row].Version}
	}
	fields, err := store.Read(ctx, b.store, func(r store.Reader) ([]spider.Fields, error) { return r.Versions(refs) })
	return slices.DeleteFunc(fields, spider.Fields.Empty), err
}

var keyInText = regexp.MustCompile(`[\w-]+`)

// rowsOn returns the rows of a rule that a list may hold today. Rows move between a list's pages,
// so besides its own they are those that it links to or whose key it names, and then any.
func (b *baseline) rowsOn(p *page, rule string, targets []string) (rows []int) {
	seen := map[int]bool{}
	add := func(more ...int) {
		for _, row := range more {
			if !seen[row] && b.rows[row].Page == rule && len(rows) < maxItems {
				seen[row] = true
				rows = append(rows, row)
			}
		}
	}
	for _, text := range p.scope.Texts() {
		names := append(keyInText.FindAllString(text, 20), text)
		if url, isURL := p.scope.Page.Resolve(text); isURL && strings.ContainsAny(text, "/?.") && !strings.Contains(text, " ") {
			names = append(names, url)
			for _, target := range targets {
				add(b.byRequest[RequestOf(spider.Task{URL: url, Page: target})]...)
			}
		}
		for _, name := range names {
			// A short key, such as 7, is on every page.
			if row, isKey := b.byKey[name]; isKey && len(name) > 3 {
				add(row)
			}
		}
	}
	add(b.byRequest[p.request]...)
	if len(rows) < fewPages {
		add(b.byRule[rule]...)
	}
	return rows
}

// RequestOf identifies a link as a batch would.
func RequestOf(task spider.Task) store.RequestID {
	_ = state.Normalize(&task, "", nil) // A bad URL gives an id that nothing has.
	return state.RequestID(&task)
}
