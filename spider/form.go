package spider

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
)

// A Form is a <form> with the controls that the HTML standard gives it, which
// need not be inside it.
type Form struct {
	Node
	controls []*html.Node // in tree order
}

// A FormValue is one name and value that a form sends.
type FormValue struct{ Name, Value string }

// A Submission says how a form is filled in and sent. The zero value sends it as
// it stands, with its default button, as the Enter key does.
type Submission struct {
	// Values take the place of the controls with their names. The others go last.
	// A value with the name of a button presses that button.
	Values []FormValue
	// Button is the submit button to press.
	Button Node
	// NoButton presses none by default, as when a script submits the form.
	NoButton bool
	// Method overrides the form's own. DefaultMethod is for a form without one, in place of GET.
	Method, DefaultMethod string
	// DefaultAction is the URL for a form whose action is none, such as "javascript:;".
	DefaultAction string
}

// Has reports whether one of the form's controls has this name.
func (f *Form) Has(name string) bool {
	return slices.ContainsFunc(f.controls, func(control *html.Node) bool { return hasName(control, name) })
}

// Submit returns the request that a browser would make. It runs no scripts and
// checks no constraints, such as required.
func (f *Form) Submit(how Submission) (Task, error) {
	if how.Button.element != nil && isDisabled(how.Button.element) {
		return Task{}, errors.New("its button is disabled")
	}
	button := f.submitter(how)
	action := f.setting(button, "action")
	url, isWeb := f.page.Resolve(cmp.Or(action, f.page.URL))
	if !isWeb {
		url = how.DefaultAction
	}
	if url == "" {
		return Task{}, fmt.Errorf("its action %q is not an http or https URL", action)
	}
	method := strings.ToUpper(cmp.Or(how.Method, f.setting(button, "method"), how.DefaultMethod))
	if method == "DIALOG" {
		return Task{}, errors.New("it only closes a dialog")
	}
	charset := f.charset()
	entries := f.entries(button, how.Values, charset)

	hasBody := method == http.MethodPost || (how.Method != "" && method != http.MethodGet)
	if !hasBody {
		path, _, _ := strings.Cut(url, "?")
		return Task{Method: http.MethodGet, URL: path + "?" + encodeURLEncoded(entries, charset)}, nil
	}
	body, contentType := encodeForm(entries, f.setting(button, "enctype"), charset)
	scheme, _, _ := strings.Cut(f.page.URL, ":")
	header := map[string]string{"Content-Type": contentType, "Origin": scheme + "://" + Host(f.page.URL)}
	if scheme == "https" && !strings.HasPrefix(url, "https:") {
		header["Origin"] = "null"
	}
	return Task{Method: method, URL: url, Body: body, Header: header}, nil
}

// submitter returns the button that is pressed, or nil.
func (f *Form) submitter(how Submission) *html.Node {
	if how.Button.element != nil {
		return how.Button.element
	}
	if named := f.namedButton(how.Values); named != nil || how.NoButton {
		return named
	}
	first := slices.IndexFunc(f.controls, isSubmitButton)
	if first < 0 || isDisabled(f.controls[first]) {
		return nil
	}
	return f.controls[first]
}

// namedButton returns the button that the values name, or nil. Of several with
// one name, it prefers the one that has the value too.
func (f *Form) namedButton(values []FormValue) (named *html.Node) {
	for _, control := range f.controls {
		if !isSubmitButton(control) && controlType(control) != "button" {
			continue
		}
		for _, value := range values {
			if !hasName(control, value.Name) {
				continue
			}
			if rawAttribute(control, "value") == value.Value {
				return control
			}
			named = cmp.Or(named, control)
		}
	}
	return named
}

// setting returns the form's action, method or enctype, which its button may override.
func (f *Form) setting(button *html.Node, name string) string {
	if value, overrides := attribute(button, "form"+name); overrides {
		return value
	}
	return f.Attr(name)
}

// charset returns the first known encoding of accept-charset, or else the page's.
func (f *Form) charset() encoding.Encoding {
	labels := strings.Fields(strings.ReplaceAll(f.Attr("accept-charset"), ",", " "))
	for _, label := range labels {
		if found := knownEncoding(label); found != nil {
			return asciiCompatible(found)
		}
	}
	switch page := f.page; page.charset {
	case nil:
		return unicode.UTF8
	case simplifiedchinese.GB18030:
		// A page that is labelled GBK is read as GB18030, but its forms are sent in GBK.
		return cmp.Or(findEncoding(page.Body, page.Header.Get("Content-Type"), page.Encoding), page.charset)
	default:
		return asciiCompatible(page.charset)
	}
}

// IsSubmitButton reports whether the node is a button that submits its form.
func (n Node) IsSubmitButton() bool { return n.element != nil && isSubmitButton(n.element) }

func isSubmitButton(element *html.Node) bool {
	kind := controlType(element)
	return kind == "submit" || kind == "image"
}

// controlType returns the type of an <input> or a <button>, and "" for any other element.
func controlType(element *html.Node) string {
	kind := strings.ToLower(rawAttribute(element, "type"))
	switch {
	case element.DataAtom == atom.Input:
		return cmp.Or(kind, "text")
	case element.DataAtom != atom.Button:
		return ""
	case kind == "button" || kind == "reset":
		return kind
	default:
		return "submit"
	}
}

// hasName reports whether a control has a name, or sends it as an image button.
func hasName(control *html.Node, name string) bool {
	own := rawAttribute(control, "name")
	if controlType(control) == "image" && slices.Contains(coordinateNames(own), name) {
		return true
	}
	return own != "" && own == name
}

// rawAttribute returns an attribute with the space around it, or "".
func rawAttribute(element *html.Node, name string) string {
	for _, attr := range element.Attr {
		if attr.Key == name {
			return attr.Val
		}
	}
	return ""
}
