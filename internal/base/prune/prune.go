// Package prune takes out of a page's source the elements that nobody will look at, so that
// the HTML parser has little left to build.
//
// It follows the parser's stack of open elements, and drops an element only if that changes nothing
// else in the tree. At the first token whose effect it does not know, it keeps the whole rest.
package prune

import (
	"bytes"
	"slices"

	"golang.org/x/net/html/atom"
)

// maxDepth is below the parser's limit, so that a page which is too deep still fails there.
const maxDepth = 400

// Source appends a shorter source to out. Its tree has every element that has one of the marks, with all
// of its content and its ancestors, in the same order. That does not hold for html, head and body.
func Source(out, source []byte, marks *Marks) []byte {
	p := pruner{lexer: lexer{source: source, marks: marks}, out: out, wantedAt: none}
	for p.next() {
		if !p.take() {
			break
		}
	}
	from := p.start
	// Whatever is first in a template decides how the rest of it is read.
	if at := slices.IndexFunc(p.open, func(e element) bool { return e.is(atom.Template) }); at >= 0 {
		from = p.open[at].start
		p.out = p.out[:p.open[at].outStart]
	}
	// A frameset replaces the body unless that has content, which may have been dropped.
	if containsTag(source[from:], "frameset") {
		return append(out, source...)
	}
	return append(p.out, source[from:]...)
}

const none = -1

// An element is open in the parser.
type element struct {
	tag   atom.Atom
	name  []byte
	isSVG bool
	// Where its start tag is, in the source and in the output.
	start, outStart int
}

func (e *element) is(tag atom.Atom) bool { return e.tag == tag && !e.isSVG }

func (e *element) has(t trait) bool { return !e.isSVG && traitsOf(e.tag)&t != 0 }

type pruner struct {
	lexer
	out []byte

	// open leaves out html, head and body. The first pinned of them stay in the output.
	open   []element
	pinned int
	// wantedAt is the place in open of the outermost element that has a mark. All within it stays.
	wantedAt int

	hasHead, isAfterHead, hasBody, inHeadNoscript bool
	// hasForm says that the parser's form element pointer is set.
	hasForm bool
}

// take handles the current token. It reports false, having written nothing of it, if its effect is in doubt.
func (p *pruner) take() bool {
	if !p.hasBody && len(p.open) == 0 {
		return p.takeInHead()
	}
	switch p.kind {
	case startTag:
		return len(p.open) < maxDepth && p.takeStartTag()
	case endTag:
		return p.takeEndTag()
	case text:
		if p.top().has(holdsRows) && len(bytes.TrimLeft(p.token(), spaces)) > 0 {
			return false
		}
	case comment:
	}
	p.writeIfWanted()
	return true
}

// takeInHead keeps every token but the unwanted scripts, styles and the like.
func (p *pruner) takeInHead() bool {
	switch p.kind {
	case text:
		content := bytes.TrimLeft(p.token(), spaces)
		if len(content) > 0 && content[0] == '&' {
			return false
		}
		p.hasBody = len(content) > 0
	case endTag:
		if p.tag == atom.Body || p.tag == atom.Html || p.tag == atom.Br {
			return false
		}
		p.inHeadNoscript = p.inHeadNoscript && p.tag != atom.Noscript
		if p.tag == atom.Head && !p.inHeadNoscript {
			p.hasHead = true
			p.isAfterHead = true
		}
	case startTag:
		return p.takeStartTagInHead()
	case comment:
	}
	p.write()
	return true
}

func (p *pruner) takeStartTagInHead() bool {
	switch {
	case p.tag == atom.Html || p.tag == atom.Head:
		p.hasHead = p.hasHead || p.tag == atom.Head
	case p.tag == atom.Noscript && !p.isAfterHead:
		if p.isMarked {
			return false
		}
		p.hasHead = true
		p.inHeadNoscript = true
	case p.tag == atom.Template:
		return p.hasHead && !p.inHeadNoscript && p.takeStartTag()
	case traitsOf(p.tag)&staysInHead != 0:
		mustStay := !p.hasHead || p.inHeadNoscript
		p.hasHead = true
		p.inHeadNoscript = p.inHeadNoscript && traitsOf(p.tag)&staysInNoscript != 0
		return p.takeLeaf(mustStay)
	default:
		// The tag that starts the body stays, since what follows it would otherwise land in the head.
		p.hasBody = true
		p.mustStay = true
		return p.takeStartTag()
	}
	p.write()
	return true
}

var noElement element

func (p *pruner) top() *element {
	if len(p.open) == 0 {
		return &noElement
	}
	return &p.open[len(p.open)-1]
}

func (p *pruner) write() { p.out = append(p.out, p.token()...) }

func (p *pruner) writeIfWanted() {
	if p.wantedAt != none {
		p.write()
	}
}

// keep writes the token, and makes every open element stay.
func (p *pruner) keep() {
	p.pinned = len(p.open)
	p.write()
}

// push opens the element of the current start tag.
func (p *pruner) push(isSVG bool) {
	p.open = append(p.open, element{tag: p.tag, name: p.name, isSVG: isSVG, start: p.start, outStart: len(p.out)})
	p.write()
	if p.isMarked && p.wantedAt == none {
		p.wantedAt = len(p.open) - 1
	}
	if p.mustStay || p.wantedAt != none {
		p.pinned = len(p.open)
	}
	p.inSVG = isSVG
}

// pushImplied opens an element that the parser adds before the current start tag.
func (p *pruner) pushImplied(tag atom.Atom) {
	name := []byte(tag.String())
	p.open = append(p.open, element{tag: tag, name: name})
	if p.wantedAt == none && p.marks.hasTag(name) {
		p.wantedAt = len(p.open) - 1
	}
	p.mustStay = true
}

// takeLeaf handles an element that has no end tag, or has only raw text.
func (p *pruner) takeLeaf(mustStay bool) bool {
	if !p.inSVG && traitsOf(p.tag)&rawText != 0 && !p.readRawText() {
		return false
	}
	if mustStay || p.mustStay || p.isMarked || p.wantedAt != none {
		p.keep()
	}
	return true
}

// closeTop handles the end tag of the innermost element, and drops that element unless it must stay.
func (p *pruner) closeTop() {
	at := len(p.open) - 1
	if at < p.pinned {
		p.write()
	} else {
		p.out = p.out[:p.open[at].outStart]
	}
	p.cutStack(at)
}

// closeFrom closes elements that have no end tag of their own. They stay, and so does the token that closes them.
func (p *pruner) closeFrom(at int) {
	p.pinned = len(p.open)
	p.mustStay = true
	p.cutStack(at)
}

func (p *pruner) cutStack(at int) {
	p.open = p.open[:at]
	p.pinned = min(p.pinned, at)
	if p.wantedAt >= at {
		p.wantedAt = none
	}
	p.inSVG = p.top().isSVG
}

// closePlain is closeFrom unless that would close a formatting element, which the parser opens again later.
func (p *pruner) closePlain(at int) bool {
	if at == none {
		return true
	}
	if slices.ContainsFunc(p.open[at:], func(e element) bool { return e.has(formatting | marker) }) {
		return false
	}
	p.closeFrom(at)
	return true
}

// find returns the place of the innermost element with a tag, unless one with a stopping trait comes first.
func (p *pruner) find(tag atom.Atom, stop trait) int {
	for at := len(p.open) - 1; at >= 0; at-- {
		if p.open[at].is(tag) {
			return at
		}
		if p.open[at].has(stop) {
			break
		}
	}
	return none
}

// findTrait is like find for any element with a trait.
func (p *pruner) findTrait(wanted, stop trait) int {
	for at := len(p.open) - 1; at >= 0; at-- {
		if p.open[at].has(wanted) {
			return at
		}
		if p.open[at].has(stop) {
			break
		}
	}
	return none
}

func (p *pruner) isOpen(tag atom.Atom) bool { return p.find(tag, 0) != none }
