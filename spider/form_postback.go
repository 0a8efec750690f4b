package spider

import "github.com/recrawl/recrawl/internal/base/lazyregexp"

// A Postback is the call by which an ASP.NET link submits its page's form.
type Postback struct{ Target, Argument string }

// PostbackTarget and PostbackArgument name the inputs that a postback fills in.
const (
	PostbackTarget   = "__EVENTTARGET"
	PostbackArgument = "__EVENTARGUMENT"
)

// postbackCall captures the first two arguments. Their quotes are escaped inside a setTimeout.
var postbackCall = lazyregexp.New(
	`(?:__doPostBack|WebForm_PostBackOptions)\(\s*(?:\\?['"]|%27)(.*?)(?:\\?['"]|%27)\s*,\s*(?:\\?['"]|%27)(.*?)(?:\\?['"]|%27)\s*[,)]`)

// Postback reads the call in an element's href or onclick. A submit button has none.
func (n Node) Postback() (Postback, bool) {
	for _, name := range []string{"href", "onclick"} {
		if call := postbackCall.FindStringSubmatch(n.Attr(name)); call != nil && !n.IsSubmitButton() {
			return Postback{Target: call[1], Argument: call[2]}, true
		}
	}
	return Postback{}, false
}

// Values returns what the postback adds to its form, which is sent with NoButton.
func (p Postback) Values() []FormValue {
	return []FormValue{{PostbackTarget, p.Target}, {PostbackArgument, p.Argument}}
}

// ForPostback returns the form that holds an ASP.NET page's state, or else the first. It may be nil.
func (forms Forms) ForPostback() *Form {
	for _, form := range forms {
		if form.Has(PostbackTarget) || form.Has("__VIEWSTATE") {
			return form
		}
	}
	if len(forms) == 0 {
		return nil
	}
	return forms[0]
}
