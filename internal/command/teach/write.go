package teach

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/internal/command/tomledit"
)

// TOML returns what was learnt as a part of a config.
func (r *Result) TOML() string {
	if len(r.Fields) == 0 {
		return ""
	}
	header := fmt.Sprintf("spiders.%s.pages.%s", strict.QuoteKey(r.Spider), strict.QuoteKey(r.Name))
	var text strings.Builder
	if r.Each != nil {
		fmt.Fprintf(&text, "[%s]\neach = %s\n\n", header, r.Each.TOML())
	}
	fmt.Fprintf(&text, "[%s.fields]\n", header)
	for _, field := range r.Fields {
		fmt.Fprintf(&text, "%s = %s\n", strict.QuoteKey(field.Name), field.TOML())
	}
	return text.String()
}

// EditText puts what was learnt into a text of the rule, as Config.RuleTexts gives it.
func (r *Result) EditText(text string) (string, error) {
	rule := tomledit.Path{"spiders", r.Spider, "pages", r.Name}
	var edits []tomledit.Edit
	if r.Each != nil {
		edits = append(edits, tomledit.Set(append(slices.Clone(rule), "each"), r.Each.TOML()))
	}
	for _, field := range r.Fields {
		edits = append(edits, tomledit.Set(append(slices.Clone(rule), "fields", field.Name), field.TOML()))
	}
	return tomledit.Apply(text, edits...)
}

// Evidence says, in a line for each field, what it gave beyond the examples.
func (r *Result) Evidence() (lines []string) {
	const shownValues = 3
	scopes := "other pages"
	if r.IsList {
		scopes = "other rows"
	}
	for _, field := range r.Fields {
		if field.Tried == 0 {
			lines = append(lines, fmt.Sprintf("%s: gives the examples' values; there were no %s to try it on", field.Name, scopes))
			continue
		}
		line := fmt.Sprintf("%s: gives a value on %d of %d %s", field.Name, len(field.Values), field.Tried, scopes)
		separator := ", such as"
		for _, value := range learn.Spread(field.Values, shownValues) {
			line += fmt.Sprintf("%s %.40q", separator, value)
			separator = ","
		}
		lines = append(lines, line)
	}
	for _, name := range r.Missing {
		lines = append(lines, name+": not found; no one selector gives the examples' values")
	}
	return lines
}

// patch works out the change to the config. The old rule may not exist.
func (j *Job) patch(result *Result, old strict.Value) {
	set := func(current strict.Value, field learn.Field, keys ...string) {
		switch {
		case current.Exists():
			result.Patch.Replace(current, field)
		case old.Exists():
			result.Patch.Add(old, field.TOML(), keys...)
		default:
			result.Patch.Add(j.Spider.Settings, field.TOML(), append([]string{"pages", result.Name}, keys...)...)
		}
	}
	if each := old.Table().Get("each"); result.Each != nil {
		set(each, *result.Each, "each")
		if !each.Exists() {
			result.keepAtPage(old.Table())
		}
	}
	for _, field := range result.Fields {
		set(old.Table().Get("fields").Table().Get(field.Name), field.Field, "fields", field.Name)
	}
	if names := j.rules().Keys(); !old.Exists() && len(names) == 1 {
		j.nameOnlyRule(result, names[0])
	}
}

// keepAtPage lets what a rule has read so far go on reading the whole page, now that the rule has rows.
func (r *Result) keepAtPage(rule *strict.Table) {
	for _, follow := range rule.Get("follow").List() {
		r.Patch.StartAtPage(follow)
	}
	fields := rule.Get("fields").Table()
	for _, name := range fields.Keys() {
		if !slices.ContainsFunc(r.Fields, func(f learn.NamedField) bool { return f.Name == name }) {
			r.Patch.StartAtPage(fields.Get(name))
		}
	}
}

// nameOnlyRule spells out the name that the tasks and follows of a spider with one rule may leave out.
func (j *Job) nameOnlyRule(result *Result, name string) {
	users := append(j.rules().Get(name).Table().Get("follow").List(), j.settings().Get("tasks"))
	for _, user := range users {
		if user.IsTable() && !user.Table().Get("page").Exists() {
			result.Patch.Add(user, strict.Quote(name), "page")
		}
	}
}
