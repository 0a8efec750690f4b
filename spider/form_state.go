package spider

import (
	"cmp"
	"slices"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

// This file says what is checked and selected once a page has loaded, for :checked and for forms.

// isChecked reports whether an element is a checked checkbox or radio button.
// Of the radio buttons of one group, only the last that says so is checked.
func (r *Response) isChecked(element *html.Node) bool {
	if !isGroupedAndChecked(element) {
		kind := controlType(element)
		return (kind == "checkbox" || kind == "radio") && hasAttribute(element, "checked")
	}
	if _, known := r.radios[element]; !known {
		r.settleRadios(rootOf(element))
	}
	return r.radios[element]
}

// isGroupedAndChecked holds for a radio button that has a name and says that it is checked.
func isGroupedAndChecked(element *html.Node) bool {
	isRadio := element.Namespace == "" && controlType(element) == "radio"
	return isRadio && hasAttribute(element, "checked") && rawAttribute(element, "name") != ""
}

// A radioGroup is the radio buttons of one name in one form, or in none.
type radioGroup struct {
	form *html.Node
	name string
}

// settleRadios adds the radio buttons of a tree to r.radios.
func (r *Response) settleRadios(root *html.Node) {
	if r.radios == nil {
		r.radios = map[*html.Node]bool{}
	}
	elements := formElements(root)
	owners := r.formOwners(root, elements)
	settled := map[radioGroup]bool{}
	for _, element := range slices.Backward(elements) {
		if isGroupedAndChecked(element) {
			group := radioGroup{owners[element], rawAttribute(element, "name")}
			r.radios[element] = !settled[group]
			settled[group] = true
		}
	}
}

func isSelected(option *html.Node) bool {
	list := enclosing(option, atom.Select)
	if list == nil || hasAttribute(list, "multiple") {
		return hasAttribute(option, "selected")
	}
	return slices.Contains(selectedOptions(list), option)
}

// severalRows matches a size above 1. Browsers pass over what follows its digits.
var severalRows = lazyregexp.New(`^\s*\+?0*(?:[2-9]|1\d)`)

// selectedOptions returns those of a <select>. Without multiple it has one at most: the
// last that says so, or else, in a drop-down list, the first that is not disabled.
func selectedOptions(list *html.Node) (selected []*html.Node) {
	var firstEnabled *html.Node
	for option := range list.Descendants() {
		if option.DataAtom != atom.Option {
			continue
		}
		if hasAttribute(option, "selected") {
			selected = append(selected, option)
		}
		if !isDisabledOption(option) {
			firstEnabled = cmp.Or(firstEnabled, option)
		}
	}
	switch {
	case hasAttribute(list, "multiple"):
		return selected
	case len(selected) > 0:
		return selected[len(selected)-1:]
	case firstEnabled == nil || severalRows.MatchString(rawAttribute(list, "size")):
		return nil
	default:
		return []*html.Node{firstEnabled}
	}
}

func isDisabledOption(option *html.Node) bool {
	return hasAttribute(option, "disabled") || (option.Parent.DataAtom == atom.Optgroup && hasAttribute(option.Parent, "disabled"))
}
