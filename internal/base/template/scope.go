package template

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/spider"
)

// A Scope gives the names that a Lookup does not: a spider's vars, {today} and {yesterday}.
type Scope struct {
	Vars spider.Fields
	// Zone is that of the days. Without one there are no days.
	Zone *time.Location
}

// daysBack says how far each named day lies before the one on which the batch opened.
var daysBack = map[string]int{"today": 0, "yesterday": 1}

// IsDay reports whether a name is today or yesterday, with or without a layout.
func IsDay(name string) bool {
	day, layout, _ := strings.Cut(name, ":")
	_, known := daysBack[day]
	return known && !strings.HasPrefix(layout, " ")
}

// CheckLayout refuses a day whose layout would give the same text every day, or has an unknown directive.
func CheckLayout(name string) error {
	_, layout, hasLayout := strings.Cut(name, ":")
	if !hasLayout || !IsDay(name) {
		return nil
	}
	sample := strftime.Format(strings.ReplaceAll(layout, "%%", ""), time.Time{})
	if !strings.Contains(layout, "%") || strings.Contains(sample, "%") {
		return fmt.Errorf("{%s} needs a layout as strftime has them, such as {today:%%Y%%m%%d}", name)
	}
	return nil
}

// Has reports whether the scope gives a name.
func (s Scope) Has(name string) bool {
	return s.Vars.Get(name).Exists() || s.Zone != nil && IsDay(name)
}

// FillVars replaces each {name} that is a var, and leaves all other text as it is.
func (s Scope) FillVars(text string) string {
	if s.Vars.Empty() {
		return text
	}
	return Scope{Vars: s.Vars}.Fill(context.Background(), text)
}

// Get returns the value of a var, or of a day in the context's batch.
func (s Scope) Get(ctx context.Context, name string) gjson.Result {
	return Placeholder(name).Within(s).value(In("").During(ctx), name)
}

// Fill is FillVars that also replaces the days, by those of the context's batch.
func (s Scope) Fill(ctx context.Context, text string) string {
	var filled strings.Builder
	for rest := text; rest != ""; {
		if name, after, found := cutPlaceholder(rest); found && s.Has(name) {
			filled.WriteString(spider.TextOf(s.Get(ctx, name)))
			rest = after
			continue
		}
		length := 1
		if strings.HasPrefix(rest, "{{") {
			length = 2
		}
		filled.WriteString(rest[:length])
		rest = rest[length:]
	}
	return filled.String()
}

// Within returns the template with a scope to fall back on.
func (t *Template) Within(scope Scope) *Template {
	scoped := *t
	scoped.scope = scope
	return &scoped
}

// Needs returns the placeholders that only a Lookup can give.
func (t *Template) Needs() []string { return slices.DeleteFunc(slices.Clone(t.names), t.scope.Has) }

// value looks a name up, then tries the vars, and then the days.
func (t *Template) value(lookup Lookup, name string) gjson.Result {
	value := lookup(name)
	if value.Type != gjson.Null && !t.varHidesHost(lookup, name) {
		return value
	}
	if own := t.scope.Vars.Get(name); own.Exists() {
		return own
	}
	if t.scope.Zone == nil || !IsDay(name) {
		return value
	}
	opened := time.Now()
	if given := lookup(openedName); given.Exists() {
		opened = time.Unix(given.Int(), 0)
	}
	return Value(formatDay(name, opened.In(t.scope.Zone)))
}

// varHidesHost reports whether the name is {host}, and a var takes the place of the page's own host.
func (t *Template) varHidesHost(lookup Lookup, name string) bool {
	return name == "host" && t.scope.Has(name) && lookup(pageName).Exists() && lookup(name).Str == spider.Host(lookup(pageName).Str)
}

// formatDay writes the first moment of a named day.
func formatDay(name string, opened time.Time) string {
	day, layout, hasLayout := strings.Cut(name, ":")
	if !hasLayout {
		layout = "%Y-%m-%d"
	}
	noon := time.Date(opened.Year(), opened.Month(), opened.Day()-daysBack[day], 12, 0, 0, 0, opened.Location())
	start := time.Date(noon.Year(), noon.Month(), noon.Day(), 0, 0, 0, 0, noon.Location())
	if start.Day() != noon.Day() {
		// The clocks skipped midnight.
		_, start = start.ZoneBounds()
	}
	return strftime.Format(layout, start)
}

// These are how a template asks its Lookup when the batch opened, and for the page's URL.
// No placeholder can spell them.
const (
	openedName = "{opened}"
	pageName   = "{page}"
)

// On returns a lookup whose days count from the time that opened gives. It calls opened only
// when a day is read. With any other lookup, days count from now.
func (lookup Lookup) On(opened func() time.Time) Lookup {
	return func(name string) gjson.Result {
		if name == openedName {
			return Value(opened().Unix())
		}
		return lookup(name)
	}
}

type openedKey struct{}

// WithOpened returns a context for the work on a batch that opened at a time.
func WithOpened(ctx context.Context, opened time.Time) context.Context {
	return context.WithValue(ctx, openedKey{}, opened)
}

// Opened returns when the context's batch opened, or the present outside a batch.
func Opened(ctx context.Context) time.Time {
	if opened, ok := ctx.Value(openedKey{}).(time.Time); ok {
		return opened
	}
	return time.Now()
}

// During returns a lookup whose days are those of the context's batch.
func (lookup Lookup) During(ctx context.Context) Lookup {
	return lookup.On(func() time.Time { return Opened(ctx) })
}

// Names lists the vars and the days.
func (s Scope) Names() (names []string) {
	for name := range s.Vars.All() {
		names = append(names, name)
	}
	return append(names, "today", "yesterday")
}
