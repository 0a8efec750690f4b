package spider

import (
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/text/encoding"
	"golang.org/x/text/unicode/bidi"
)

// A formEntry is one element of what the HTML standard calls the entry list.
type formEntry struct {
	FormValue
	isFile bool // it stands for a file input, in which no file is chosen
}

func textEntry(name, value string) formEntry { return formEntry{FormValue: FormValue{name, value}} }

// entries returns what the form sends in tree order, with the given values in place.
func (f *Form) entries(button *html.Node, values []FormValue, charset encoding.Encoding) (entries []formEntry) {
	given := map[string][]formEntry{}
	for _, value := range values {
		given[value.Name] = append(given[value.Name], textEntry(value.Name, value.Value))
	}
	// place adds the given values of a name, the first time that it comes up.
	place := func(name string) {
		entries = append(entries, given[name]...)
		given[name] = nil
	}
	for _, control := range f.controls {
		if isSubmitButton(control) && control != button {
			continue
		}
		if name := rawAttribute(control, "name"); given[name] != nil {
			place(name)
		}
		for _, entry := range f.controlEntries(control, charset) {
			if _, isGiven := given[entry.Name]; isGiven {
				place(entry.Name)
			} else {
				entries = append(entries, entry)
			}
		}
	}
	for _, value := range values {
		place(value.Name)
	}
	return entries
}

// controlEntries returns what one control sends. A submit button is taken to be pressed.
func (f *Form) controlEntries(control *html.Node, charset encoding.Encoding) (entries []formEntry) {
	name := rawAttribute(control, "name")
	kind := controlType(control)
	switch {
	case isDisabled(control) || enclosing(control, atom.Datalist) != nil:
		return nil
	case kind == "image":
		for _, coordinate := range coordinateNames(name) {
			entries = append(entries, textEntry(coordinate, "0"))
		}
		return entries
	case name == "":
		return nil
	case kind == "file":
		return []formEntry{{FormValue: FormValue{Name: name}, isFile: true}}
	case kind == "hidden" && strings.EqualFold(name, "_charset_"):
		return []formEntry{textEntry(name, charsetName(charset))}
	}
	for _, value := range f.controlValues(control) {
		entries = append(entries, textEntry(name, value))
		if dirname := rawAttribute(control, "dirname"); dirname != "" && hasDirection(control) {
			entries = append(entries, textEntry(dirname, direction(control, value)))
		}
	}
	return entries
}

func (f *Form) controlValues(control *html.Node) []string {
	kind := controlType(control)
	value := rawAttribute(control, "value")
	hasValue := hasAttribute(control, "value")
	switch {
	case control.DataAtom == atom.Select:
		return selectedValues(control)
	case control.DataAtom == atom.Textarea:
		return []string{stringValue(control)}
	case kind == "button" || kind == "reset":
		return nil
	case kind == "checkbox" || kind == "radio":
		if !f.page.isChecked(control) {
			return nil
		}
		if !hasValue {
			return []string{"on"}
		}
		return []string{value}
	case kind == "submit" && control.DataAtom == atom.Input && !hasValue:
		return []string{"Submit"} // browsers send the label that they show
	default:
		return []string{sanitizeValue(control, value)}
	}
}

// coordinateNames returns the names under which an image button sends where it was clicked.
func coordinateNames(name string) []string {
	if name == "" {
		return []string{"x", "y"}
	}
	return []string{name + ".x", name + ".y"}
}

// isDisabled also holds inside a disabled fieldset, except in its first legend.
func isDisabled(control *html.Node) bool {
	for child := control; child.Parent != nil; child = child.Parent {
		parent := child.Parent
		if parent.DataAtom == atom.Fieldset && hasAttribute(parent, "disabled") && child != firstLegend(parent) {
			return true
		}
	}
	return hasAttribute(control, "disabled")
}

func firstLegend(fieldset *html.Node) *html.Node {
	for child := range fieldset.ChildNodes() {
		if child.DataAtom == atom.Legend {
			return child
		}
	}
	return nil
}

// selectedValues returns what a <select> sends, which is nothing for a disabled option.
func selectedValues(list *html.Node) (values []string) {
	for _, option := range selectedOptions(list) {
		if !isDisabledOption(option) {
			values = append(values, optionValue(option))
		}
	}
	return values
}

// optionValue returns an option's value attribute, even an empty one, or else its text.
func optionValue(option *html.Node) string {
	if hasAttribute(option, "value") {
		return rawAttribute(option, "value")
	}
	words := strings.FieldsFunc(stringValue(option), func(r rune) bool { return strings.ContainsRune(formSpace, r) })
	return strings.Join(words, " ")
}

// hasDirection reports whether dirname applies to a control.
func hasDirection(control *html.Node) bool {
	kinds := []string{"hidden", "text", "search", "tel", "url", "email", "password", "submit"}
	return control.DataAtom == atom.Textarea || (control.DataAtom == atom.Input && slices.Contains(kinds, controlType(control)))
}

// direction returns "ltr" or "rtl", by the nearest dir attribute.
func direction(control *html.Node, value string) string {
	for n := control; n != nil; n = n.Parent {
		switch dir := strings.ToLower(rawAttribute(n, "dir")); {
		case dir == "ltr" || dir == "rtl":
			return dir
		case dir == "auto" && n == control:
			return textDirection(value)
		case dir == "auto":
			return textDirection(stringValue(n))
		}
	}
	return "ltr"
}

// textDirection goes by the first character that has a direction.
func textDirection(text string) string {
	for _, r := range text {
		properties, _ := bidi.LookupRune(r)
		if class := properties.Class(); class == bidi.R || class == bidi.AL {
			return "rtl"
		} else if class == bidi.L {
			break
		}
	}
	return "ltr"
}
