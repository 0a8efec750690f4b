package strict

import (
	"github.com/recrawl/recrawl/internal/base/template"
)

// A Placeholder is a name that a template reads and its scope does not give.
type Placeholder struct {
	Name   string
	Path   string
	Origin Origin
}

// Placeholders returns those of every template that was read.
func (d *Document) Placeholders() []Placeholder { return d.placeholders }

// Scope is what the value's templates fall back on.
func (v Value) Scope() template.Scope { return v.document.Scope }

// Template reads a string as a template that may also read the vars and the days.
func (v Value) Template() *template.Template {
	t := template.Parse(v.TemplateText("")).Within(v.Scope())
	for _, name := range t.Names() {
		v.Check(template.CheckLayout(name))
	}
	for _, name := range t.Needs() {
		v.document.placeholders = append(v.document.placeholders, Placeholder{Name: name, Path: v.Path, Origin: v.Origin()})
	}
	return t
}

// Filled is Text for a setting that is fixed when the config is read: it fills in the
// vars, and leaves all other braces as they are.
func (v Value) Filled(fallback string) string {
	text := v.Text(fallback)
	v.refuseDays(text)
	return v.Scope().FillVars(text)
}

// refuseDays notes a day in a setting that is the same for all batches.
func (v Value) refuseDays(text string) {
	for _, name := range template.Parse(text).Names() {
		if template.IsDay(name) && !v.Scope().Vars.Get(name).Exists() {
			v.Errorf("it is the same for every batch, so it can read vars but not {%s}", name)
		}
	}
}
