package prune

import (
	"bytes"

	"golang.org/x/net/html/atom"
)

// This file follows the HTML standard's rules for tags in the body, as x/net/html applies them.
// Each method reports false where the pruner does not know the effect.

func (p *pruner) takeStartTag() bool {
	traits := traitsOf(p.tag)
	switch {
	case p.inSVG:
		return p.takeStartTagInSVG()
	case traits&unknownEffect != 0:
		return false
	case traits&tablePart != 0 && p.tag != atom.Table:
		return p.takeTablePart()
	case p.top().has(holdsRows):
		isAllowed := (p.tag == atom.Script || p.tag == atom.Style) && !p.top().is(atom.Colgroup)
		return isAllowed && p.takeLeaf(false)
	case p.tag == atom.Html || p.tag == atom.Body || p.tag == atom.Head:
		p.keep()
		return true
	case p.tag == atom.Form && p.hasForm && !p.isOpen(atom.Template):
		p.writeIfWanted()
		return true
	case !p.closeForStartTag(traits):
		return false
	case traits&(void|rawText) != 0:
		return p.takeLeaf(false)
	case p.tag == atom.Svg:
		return p.openInSVG()
	}
	p.hasForm = p.hasForm || p.tag == atom.Form && !p.isOpen(atom.Template)
	p.push(false)
	return true
}

// closeForStartTag closes the elements that a start tag ends.
func (p *pruner) closeForStartTag(traits trait) bool {
	if traits&listItem != 0 && !p.closePlain(p.findListItem()) {
		return false
	}
	if traits&endsParagraph != 0 && !p.closePlain(p.find(atom.P, scope|buttonScope)) {
		return false
	}
	switch p.tag {
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		return !p.top().has(heading) || p.closePlain(len(p.open)-1)
	case atom.Table:
		// Whether it ends a paragraph depends on the doctype.
		return p.find(atom.P, scope|buttonScope) == none
	case atom.Input, atom.Hr, atom.Select:
		return p.find(atom.Select, scope) == none
	case atom.Button, atom.Nobr:
		return !p.isOpen(p.tag)
	case atom.A:
		return p.find(atom.A, marker) == none
	case atom.Option, atom.Optgroup:
		return p.closeOption()
	case atom.Rb, atom.Rp, atom.Rt, atom.Rtc:
		return !p.top().has(impliedEnd)
	default:
		return traits&formatting == 0 || p.countOpen(p.tag) < maxAlike
	}
}

// maxAlike is how many equal formatting elements the parser keeps track of.
const maxAlike = 3

func (p *pruner) countOpen(tag atom.Atom) (count int) {
	for i := range p.open {
		if p.open[i].is(tag) {
			count++
		}
	}
	return count
}

// findListItem returns the place of the li that an li ends, or of the dd or dt that one of those does.
func (p *pruner) findListItem() int {
	for at := len(p.open) - 1; at >= 0; at-- {
		e := &p.open[at]
		if e.has(listItem) && e.is(atom.Li) == (p.tag == atom.Li) {
			return at
		}
		if e.has(special) && !e.is(atom.Address) && !e.is(atom.Div) && !e.is(atom.P) {
			break
		}
	}
	return none
}

func (p *pruner) closeOption() bool {
	if p.top().is(atom.Option) {
		p.closeFrom(len(p.open) - 1)
	}
	isInGroup := p.tag == atom.Option && p.top().is(atom.Optgroup)
	return isInGroup || !p.top().has(impliedEnd)
}

// takeTablePart handles the start tag of a caption, a column, a group of rows, a row or a cell.
func (p *pruner) takeTablePart() bool {
	if !p.isOpen(atom.Table) || p.isOpen(atom.Template) {
		return false
	}
	if p.tag == atom.Col {
		return p.top().is(atom.Colgroup) && p.takeLeaf(false)
	}
	traits := traitsOf(p.tag)
	if !p.closeCell() {
		return false
	}
	if traits&cell == 0 && p.top().is(atom.Tr) {
		p.closeFrom(len(p.open) - 1)
	}
	needsGroup := traits&cell != 0 || p.tag == atom.Tr
	if !needsGroup && p.top().has(rowGroup) {
		p.closeFrom(len(p.open) - 1)
	}
	if needsGroup && p.top().is(atom.Table) {
		p.pushImplied(atom.Tbody)
	}
	if traits&cell != 0 && p.top().has(rowGroup) {
		p.pushImplied(atom.Tr)
	}
	p.push(false)
	return true
}

// closeCell closes the innermost table's open cell, if it has one. That ends its formatting elements for good.
func (p *pruner) closeCell() bool {
	at := p.findTrait(tablePart, marker)
	if at == none || p.open[at].is(atom.Caption) || p.open[at].is(atom.Colgroup) {
		return false
	}
	if p.open[at].has(cell) {
		p.closeFrom(at)
	}
	return true
}

func (p *pruner) takeStartTagInSVG() bool {
	holdsHTML := p.top().tag == atom.Title || p.top().tag == atom.Desc || p.top().tag == atom.Foreignobject
	return !holdsHTML && traitsOf(p.tag)&leavesSVG == 0 && p.openInSVG()
}

func (p *pruner) openInSVG() bool {
	if p.endsInBareSlash {
		return false
	}
	if p.isSelfClosing {
		if p.mustStay || p.isMarked || p.wantedAt != none {
			p.keep()
		}
		return true
	}
	p.push(true)
	return true
}

func (p *pruner) takeEndTag() bool {
	top := p.top()
	if top.tag == p.tag && (p.tag != 0 || bytes.Equal(top.name, p.name)) && len(p.open) > 0 {
		if top.is(atom.Form) && !p.isOpen(atom.Template) {
			p.hasForm = false
		}
		p.closeTop()
		return true
	}
	traits := traitsOf(p.tag)
	switch {
	case p.isOpen(atom.Template):
		return false
	case p.inSVG:
		at := p.findName(func(e *element) bool { return !e.isSVG })
		return at != none && p.open[at].isSVG && p.endAt(at)
	case traits&tablePart != 0:
		return p.endTablePart()
	case top.has(holdsRows):
		return false
	default:
		return p.takeStrayEndTag(traits)
	}
}

// takeStrayEndTag handles one that is not that of the innermost element.
func (p *pruner) takeStrayEndTag(traits trait) bool {
	switch {
	case p.tag == atom.Body || p.tag == atom.Html || p.tag == atom.Br:
		p.keep()
		return true
	case p.tag == atom.Form:
		if p.isOpen(atom.Form) {
			return false
		}
		p.hasForm = false
		p.keep()
		return true
	case p.tag == atom.P:
		if !p.closePlain(p.find(atom.P, scope|buttonScope)) {
			return false
		}
		p.keep()
		return true
	case p.tag == atom.Li:
		return p.endAt(p.find(atom.Li, scope|listScope))
	case traits&heading != 0:
		return p.endAt(p.findTrait(heading, scope))
	case traits&(endsInScope|marker) != 0:
		return p.endAt(p.find(p.tag, scope))
	case traits&formatting != 0:
		return p.endFormatting()
	default:
		return p.endAt(p.findName(func(e *element) bool { return e.has(special) }))
	}
}

func (p *pruner) endFormatting() bool {
	at := p.find(p.tag, marker)
	if at == none {
		return p.endAt(none)
	}
	if p.find(p.tag, special|formatting) != at {
		return false
	}
	p.closeFrom(at)
	p.keep()
	return true
}

// findName returns the place of the innermost element with the token's name, unless stop is true of one before it.
func (p *pruner) findName(stop func(*element) bool) int {
	for at := len(p.open) - 1; at >= 0; at-- {
		if bytes.Equal(p.open[at].name, p.name) {
			return at
		}
		if stop(&p.open[at]) {
			break
		}
	}
	return none
}

// endAt lets the end tag close the element at a place. With none, the parser ignores the tag.
func (p *pruner) endAt(at int) bool {
	if at == none {
		p.writeIfWanted()
		return true
	}
	if !p.closePlain(at) {
		return false
	}
	p.keep()
	return true
}

func (p *pruner) endTablePart() bool {
	if !p.isOpen(atom.Table) {
		return p.endAt(none)
	}
	at := p.find(p.tag, tableScope)
	if at == none {
		return !p.top().is(atom.Colgroup) && p.endAt(none)
	}
	if !p.closeCell() {
		return false
	}
	p.closeFrom(min(at, len(p.open)))
	p.keep()
	return true
}
