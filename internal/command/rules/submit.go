package rules

import (
	"errors"
	"slices"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/spider"
)

// A formError says why a form cannot be submitted. It costs that link, and not the page.
type formError struct{ error }

// submits reports whether a match is a form, a submit button or an ASP.NET postback.
// A follow that spells out its own request reads such a match as any other.
func (f *follow) submits(match spider.Node) bool {
	if f.query == nil || f.request.URL != nil || f.request.body != nil {
		return false
	}
	if _, isPostback := postbackOf(match); isPostback {
		return true
	}
	return (match.Tag() == "form" || match.IsSubmitButton()) && match.Attr("href") == ""
}

// postbackOf reads the postback of an element, or of a match that is its href.
func postbackOf(match spider.Node) (spider.Postback, bool) {
	element := match.Owner()
	if match.Tag() == "" && match.Text() != element.Attr("href") {
		return spider.Postback{}, false
	}
	return element.Postback()
}

// submit returns the request that a match makes, with the follow's values in its form.
func (f *follow) submit(p *pageParser, match spider.Node, lookup template.Lookup) (spider.Task, error) {
	values, err := f.request.fillForm(lookup)
	if err != nil {
		return spider.Task{}, err
	}
	how := spider.Submission{Values: values, Method: f.method}
	if postback, isPostback := postbackOf(match); isPostback {
		added := slices.DeleteFunc(postback.Values(), func(v spider.FormValue) bool { return f.request.sets(v.Name) })
		how.Values = append(how.Values, added...)
	} else if match.IsSubmitButton() {
		how.Button = match
	}
	how.NoButton = slices.ContainsFunc(how.Values, func(v spider.FormValue) bool { return v.Name == spider.PostbackTarget && v.Value != "" })

	form := p.formOf(match)
	if form == nil {
		return spider.Task{}, formError{errors.New("its button or link belongs to no form")}
	}
	task, err := form.Submit(how)
	if err != nil {
		return task, formError{err}
	}
	task.Priority, err = f.request.fillPriority(lookup)
	return task, err
}

// formOf returns the form that a match submits, or nil.
func (p *pageParser) formOf(match spider.Node) *spider.Form {
	if _, isPostback := postbackOf(match); isPostback {
		if p.forms == nil {
			p.forms = match.Owner().Forms()
		}
		return p.forms.ForPostback()
	}
	// The forms at hand may be those of another piece of HTML in the same JSON.
	if p.forms.Of(match) == nil {
		p.forms = match.Forms()
	}
	return p.forms.Of(match)
}
