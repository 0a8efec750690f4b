package repair

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// A watchedField is a field of the config that can be compared with the baseline.
type watchedField struct {
	value strict.Value
	// label is its name in the report.
	label string
	goal  *learn.Goal
	// fallback is its default, which says nothing about the page.
	fallback string
	// change is set once the field is known to be broken, and compiled if it can be mended.
	change   *Change
	compiled *rules.Field
}

// watch lists the fields of a table that read the page.
func (m *mender) watch(fields strict.Value, prefix string) (watched []*watchedField) {
	for name, value := range fields.Unread().Table().Rest() {
		old := fieldOf(value)
		if m.compile(old) == nil {
			continue
		}
		f := &watchedField{value: value, label: prefix + name}
		f.goal = &learn.Goal{Name: name, Zone: m.Zone, Stored: true, Reading: old}
		f.goal.Struck = learn.NamesFormerPrice(name + " " + old.CSS + " " + old.XPath + " " + old.Label)
		if value.IsTable() && value.Table().Get("default").Exists() {
			f.fallback = string(value.Table().Get("default").JSON())
		}
		watched = append(watched, f)
	}
	return watched
}

func goalsOf(fields []*watchedField) (goals learn.Goals) {
	for _, f := range fields {
		goals = append(goals, f.goal)
	}
	return goals
}

// samples leaves out the rows whose item is from before the field was added.
func (f *watchedField) samples(rows []learn.Row) (samples []learn.Sample) {
	for _, row := range rows {
		value := row.Item.Get(f.goal.Name)
		if value.Raw == f.fallback && value.Exists() {
			value = gjson.Parse("null")
		}
		if value.Exists() {
			samples = append(samples, learn.Sample{Scope: row.Scope, Value: value})
		}
	}
	return samples
}

func (f *watchedField) check(field *learn.Field, compiled *rules.Field, rows []learn.Row) (evidence learn.Evidence) {
	for _, sample := range f.samples(rows) {
		evidence.Add(f.goal.Check(field, compiled, sample))
	}
	return evidence
}

// mendField looks for a better selector if the field's own no longer gives the rows' values.
func (r *ruleMender) mendField(f *watchedField, rows []learn.Row, others []*learn.Scope) {
	old := f.goal.Reading
	current := f.check(&old, r.compile(old), rows)
	if current.Compared() == 0 {
		return
	}
	r.report.Compared++
	if current.Empty+current.Stale == 0 && 2*current.Confirmed() > current.Compared() {
		return
	}
	field, found := f.goal.Find(f.samples(rows), others)
	if found {
		compiled := compileFound(field, r.Zone)
		evidence := f.check(&field, compiled, rows)
		if evidence.Beats(current) {
			f.compiled = compiled
			f.change = &Change{Name: f.label, Old: f.value, New: &field, Evidence: evidence}
			r.note(f.change)
		}
		return
	}
	// A field that gives other values everywhere may be right, as a count of views is.
	if lost := current.Empty + current.Stale; 2*lost > current.Compared() {
		detail := fmt.Sprintf("%d of %d are empty, and nothing on the pages gives their earlier values", lost, current.Compared())
		r.note(&Change{Name: f.label, Old: f.value, Detail: detail})
	}
}

// mendItems mends each and the fields, and tests them on the pages that were kept back.
func (r *ruleMender) mendItems(ctx context.Context) error {
	fields := r.watch(r.table.Get("fields"), "")
	goals := goalsOf(fields)
	examples, err := r.examples(ctx, r.pages.learnt)
	if err != nil {
		return err
	}
	if each := r.table.Get("each"); each.Exists() {
		r.each = r.mendEach(ctx, "each", each, goals, examples)
		if r.each == nil {
			return nil
		}
	}
	rows := rowsOf(examples, r.each, goals)
	others := scopesOf(r.pages.others)
	if r.each != nil {
		others = otherRows(examples, r.each, rows)
	}
	r.mendFields(fields, rows, others)
	if err := r.refine(ctx, fields, rows, others); err != nil {
		return err
	}
	r.mendLists(ctx, r.table.Get("fields"), rows)
	return r.test(ctx, fields)
}

// mostSamples bounds the rows on which candidates are compared.
const mostSamples = 60

func (r *ruleMender) mendFields(fields []*watchedField, rows []learn.Row, others []*learn.Scope) {
	for _, f := range fields {
		r.mendField(f, learn.Spread(rows, mostSamples), learn.Spread(others, mostSamples/2))
	}
}

// examples pairs pages with the baseline's items.
func (r *ruleMender) examples(ctx context.Context, pages []*page) (examples []learn.Example, err error) {
	for _, p := range pages {
		rows := r.baseline.byRequest[p.request]
		if r.table.Get("each").Exists() || r.Rules.Merges(r.name) {
			rows = slices.Concat(r.baseline.rowsOn(p, r.name, r.Rules.Names()), rows)
		}
		items, err := r.baseline.items(ctx, rows)
		if err != nil {
			return nil, err
		}
		examples = append(examples, learn.Example{Scope: p.scope, Items: items})
	}
	return examples, nil
}

// rowsOf finds the scope of each item. Without each, that is its page.
func rowsOf(examples []learn.Example, each *rules.Field, goals learn.Goals) (rows []learn.Row) {
	for _, example := range examples {
		switch {
		case len(example.Items) == 0 || (each != nil && len(goals) == 0):
		case each == nil:
			rows = append(rows, learn.Row{Scope: example.Scope, Item: example.Items[0]})
		default:
			rows = append(rows, goals.Align(example.Scope.Select(each), example.Items)...)
		}
	}
	return rows
}

// otherRows returns the rows whose items are not known.
func otherRows(examples []learn.Example, each *rules.Field, known []learn.Row) (others []*learn.Scope) {
	for _, example := range examples {
		for _, scope := range example.Scope.Select(each) {
			if !slices.ContainsFunc(known, func(row learn.Row) bool { return row.Scope.Node == scope.Node }) {
				others = append(others, scope)
			}
		}
	}
	return others
}

// mendEach returns the selector of the rows, mended if need be, or nil if there are none.
func (r *ruleMender) mendEach(
	ctx context.Context, name string, value strict.Value, goals learn.Goals, examples []learn.Example,
) *rules.Field {
	current := r.compile(selectorOf(value))
	if current == nil {
		return nil
	}
	matches := slices.ContainsFunc(examples, func(e learn.Example) bool { return len(e.Scope.Select(current)) > 0 })
	if len(goals) == 0 && matches {
		return current
	}
	r.report.Compared++
	held := len(rowsOf(examples, current, goals))
	if len(goals) > 0 {
		if each, found := goals.FindRows(examples); found {
			compiled := r.compile(each)
			if count := len(rowsOf(examples, compiled, goals)); 2*count > 3*held {
				r.note(&Change{Name: name, Old: value, New: &each, Detail: fmt.Sprintf("%d rows hold items from before", count)})
				return compiled
			}
		}
	}
	if matches {
		return current
	}
	if each, found := r.findOnlyRow(ctx, goals, examples); found {
		r.note(&Change{Name: name, Old: value, New: &each, Detail: "it holds the values and links from before"})
		return r.compile(each)
	}
	r.note(&Change{Name: name, Old: value, Detail: "it matches nothing, and no rows on the pages hold the earlier items"})
	return nil
}

// findOnlyRow serves an each that is not found by repeated values: one around a page's only item, or around links alone.
func (r *ruleMender) findOnlyRow(ctx context.Context, goals learn.Goals, examples []learn.Example) (each learn.Field, found bool) {
	if len(goals) > 0 {
		return goals.FindWrapper(examples)
	}
	for i := range r.table.Get("follow").List() {
		each, found = r.linkGoal(ctx, i).FindRows(scopesOf(r.pages.learnt))
		if found {
			return each, true
		}
	}
	return each, false
}

// mendLists mends the fields that are lists of objects.
func (r *ruleMender) mendLists(ctx context.Context, fields strict.Value, rows []learn.Row) {
	for name, value := range fields.Unread().Table().Rest() {
		if !value.IsTable() || !value.Table().Get("each").Exists() {
			continue
		}
		var examples []learn.Example
		for _, row := range rows {
			example := learn.Example{Scope: row.Scope}
			for _, object := range row.Item.Get(name).Array() {
				example.Items = append(example.Items, spider.Fields(object.Raw))
			}
			if len(example.Items) > 0 {
				examples = append(examples, example)
			}
		}
		if len(examples) == 0 {
			continue
		}
		inner := r.watch(value.Table().Get("fields"), name+".")
		if each := r.mendEach(ctx, name+".each", value.Table().Get("each"), goalsOf(inner), examples); each != nil {
			r.mendFields(inner, rowsOf(examples, each, goalsOf(inner)), nil)
		}
	}
}

// compileFound compiles a field that a search gave, and so has compiled before.
func compileFound(field learn.Field, zone *time.Location) *rules.Field {
	compiled, _ := rules.CompileField(field.TOML(), zone)
	return compiled
}
