package source

import (
	"context"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
)

// rangeOfVars matches a range of which a bound or the step may be a var, as in {1..{pages}}.
var rangeOfVars = regexp.MustCompile(`\{(?:\d+|\{[^{}]+\})(?:\.\.(?:\d+|\{[^{}]+\})){1,2}\}`)

// escapedVariable matches what $${NAME} has left, which is no placeholder.
var escapedVariable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)

// An address is one entry of `urls` or `sitemap`. It may read the vars and the days.
type address struct {
	// pattern may still hold ranges. Without a placeholder it is no template, and its braces are its own.
	pattern    string
	isTemplate bool
	// isURL is false for a value that the `url` template puts into a URL, and escapes then.
	isURL   bool
	scope   template.Scope
	charset encoding.Encoding
}

// readAddress reads an entry, notes each name that nothing gives, and names its host.
func (t *Tasks) readAddress(value strict.Value) address {
	a := address{pattern: value.Text(""), scope: value.Scope(), charset: t.charset}
	a.isURL = t.request.URL == nil || strings.Contains(a.scope.FillVars(a.pattern), "://")
	source := escapedVariable.ReplaceAllString(value.Unread().TemplateText(""), "$${{$1}}")
	a.isTemplate = len(template.Parse(strings.ReplaceAll(numberRange.ReplaceAllString(source, ""), "{{", "{")).Names()) > 0
	if !a.isTemplate {
		start, _, hasRange := strings.Cut(a.pattern, "{")
		t.name(value, start, !hasRange)
		return a
	}
	a.pattern = rangeOfVars.ReplaceAllStringFunc(source, func(found string) string { return "{" + a.scope.FillVars(found[1:]) })
	t.nameHostOf(value, template.Parse(a.pattern).Within(a.scope))

	withoutRanges := numberRange.ReplaceAllString(a.pattern, "0")
	parsed := template.Parse(withoutRanges).Within(a.scope)
	for _, name := range parsed.Names() {
		value.Check(template.CheckLayout(name))
	}
	for _, name := range parsed.Needs() {
		value.Errorf("nothing gives {%s}: set it in vars, or write {{ and }} for braces; %s", name, strict.Suggest(name, a.scope.Names()))
	}
	if len(parsed.Needs()) == 0 {
		_, err := a.fill(context.Background(), withoutRanges)
		value.Check(err)
	}
	return a
}

// fill takes the pattern with its ranges expanded, and fills it in for the context's batch.
func (a address) fill(ctx context.Context, text string) (string, error) {
	if !a.isTemplate {
		return text, nil
	}
	parsed := template.Parse(text).Within(a.scope)
	lookup := template.In("").During(ctx)
	if a.isURL {
		return parsed.URL(lookup, a.charset)
	}
	return parsed.Text(lookup)
}
