package spider

import (
	"bytes"
	"fmt"
	"slices"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Forms are the forms of a document, in tree order.
type Forms []*Form

// Forms returns the page's forms. Each call parses the page again, so keep the result.
func (r *Response) Forms() Forms { return r.Root().Forms() }

// Forms returns the forms of the document that the node is in, or that its text holds.
func (n Node) Forms() (forms Forms) {
	scope := n.tree()
	root := rootOf(scope.element)
	elements := formElements(root)
	byElement := map[*html.Node]*Form{}
	for _, element := range elements {
		if element.DataAtom == atom.Form {
			byElement[element] = &Form{Node: scope.withElement(element)}
			forms = append(forms, byElement[element])
		}
	}
	owners := n.page.formOwners(root, elements)
	for _, control := range elements {
		if form := byElement[owners[control]]; form != nil {
			form.controls = append(form.controls, control)
		}
	}
	return forms
}

func rootOf(n *html.Node) *html.Node {
	for n.Parent != nil {
		n = n.Parent
	}
	return n
}

// formOwners maps each control among a tree's formElements to its form, if it has one.
func (r *Response) formOwners(root *html.Node, elements []*html.Node) map[*html.Node]*html.Node {
	r.needWhole()
	var parsedUnder map[*html.Node]*html.Node
	if slices.ContainsFunc(elements, isForm) && root == r.tree && r.skim == nil {
		parsedUnder = r.parserOwners(elements)
	}
	ids := elementsByID(root)
	owners := map[*html.Node]*html.Node{}
	for _, control := range elements {
		owner := parsedUnder[control]
		if hasAttribute(control, "form") {
			owner = ids[rawAttribute(control, "form")]
		} else if owner == nil {
			owner = enclosing(control, atom.Form)
		}
		if !isForm(control) && isForm(owner) {
			owners[control] = owner
		}
	}
	return owners
}

func isForm(n *html.Node) bool { return n != nil && n.DataAtom == atom.Form }

// Of returns the form that a node is, or is a control of. It returns nil if there is none.
func (forms Forms) Of(n Node) *Form {
	for _, form := range forms {
		if form.element == n.element || slices.Contains(form.controls, n.element) {
			return form
		}
	}
	return nil
}

var formTags = []atom.Atom{atom.Form, atom.Input, atom.Button, atom.Select, atom.Textarea}

// formElements lists a tree's forms and controls. Those of a <template> are no part of the page.
func formElements(root *html.Node) (elements []*html.Node) {
	for n := range root.Descendants() {
		if slices.Contains(formTags, n.DataAtom) && n.Namespace == "" && enclosing(n, atom.Template) == nil {
			elements = append(elements, n)
		}
	}
	return elements
}

// elementsByID returns the first element with each id.
func elementsByID(root *html.Node) map[string]*html.Node {
	ids := map[string]*html.Node{}
	for n := range root.Descendants() {
		if id := rawAttribute(n, "id"); id != "" && ids[id] == nil {
			ids[id] = n
		}
	}
	return ids
}

// enclosing returns the nearest ancestor with a tag, or nil.
func enclosing(n *html.Node, tag atom.Atom) *html.Node {
	for ancestor := range n.Ancestors() {
		if ancestor.DataAtom == tag {
			return ancestor
		}
	}
	return nil
}

// formMark is the attribute that markForms adds.
const formMark = "recrawl-form"

// parserOwners maps each control to the form that was open in the source at its tag.
// The tree does not show that where a form was opened inside a table, or was closed
// by another element's end tag. So a marked copy of the page is parsed, whose forms
// and controls match the given ones one to one.
func (r *Response) parserOwners(elements []*html.Node) map[*html.Node]*html.Node {
	marked := formElements(r.parseHTML(markForms(r.decoded())))
	if len(marked) != len(elements) {
		return nil
	}
	forms := map[string]*html.Node{}
	for i, element := range marked {
		if mark := rawAttribute(element, formMark); mark != "" && element.DataAtom == atom.Form {
			forms[mark] = elements[i]
		}
	}
	owners := map[*html.Node]*html.Node{}
	for i, element := range marked {
		owners[elements[i]] = forms[rawAttribute(element, formMark)]
	}
	return owners
}

// markForms numbers each form of a source, and gives that number to the controls
// up to its end tag. It follows the standard's "form element pointer".
func markForms(source []byte) []byte {
	var marked bytes.Buffer
	var number, templates int
	var inForm bool
	tokens := html.NewTokenizer(bytes.NewReader(source))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		raw := tokens.Raw()
		name, _ := tokens.TagName()
		tag := atom.Lookup(name)
		opens := kind == html.StartTagToken || kind == html.SelfClosingTagToken
		switch {
		case tag == atom.Noscript && opens:
			tokens.NextIsNotRawText()
		case tag == atom.Template && opens:
			templates++
		case tag == atom.Template:
			templates = max(0, templates-1)
		case tag == atom.Form && templates == 0:
			if opens && !inForm {
				number++
			}
			inForm = opens
		}
		if opens && inForm && slices.Contains(formTags, tag) {
			fmt.Fprintf(&marked, `<%s %s="%d"`, name, formMark, number)
			raw = raw[len("<")+len(name):]
		}
		marked.Write(raw)
	}
	return marked.Bytes()
}
