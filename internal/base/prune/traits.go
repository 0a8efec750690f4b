package prune

import (
	"strings"

	"golang.org/x/net/html/atom"
)

// A trait is one of the ways in which the parser treats a tag.
type trait uint32

const (
	void trait = 1 << iota
	rawText
	staysInHead
	staysInNoscript
	special
	formatting
	// A marker keeps formatting elements inside it apart from those outside.
	marker
	// The scopes stop the search for an open element.
	scope
	buttonScope
	listScope
	tableScope
	endsParagraph
	// endsInScope says that its end tag closes all that is open within it.
	endsInScope
	impliedEnd
	heading
	listItem
	tablePart
	// holdsRows says that text and most tags within it are moved out of the table.
	holdsRows
	rowGroup
	cell
	leavesSVG
	unknownEffect
)

const blocks = "address article aside blockquote center details dialog dir div dl fieldset figcaption figure footer " +
	"header hgroup main menu nav ol pre search section summary ul "

var tagsByTrait = map[trait]string{
	void:            "area base basefont bgsound br embed hr img input keygen link meta param source track wbr",
	rawText:         "iframe noembed noframes script style textarea title",
	staysInHead:     "base basefont bgsound link meta noframes script style title",
	staysInNoscript: "basefont bgsound link meta noframes style",
	special: "address applet article aside blockquote button caption center colgroup dd details dir div dl dt fieldset " +
		"figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup li main marquee menu nav noscript object ol p pre " +
		"section select summary table tbody td template tfoot th thead tr ul",
	formatting:    "a b big code em font i nobr s small strike strong tt u",
	marker:        "applet caption marquee object td template th",
	scope:         "applet caption marquee object select table td template th",
	buttonScope:   "button",
	listScope:     "ol ul",
	tableScope:    "table template",
	endsParagraph: blocks + "dd dt form h1 h2 h3 h4 h5 h6 hr li p",
	endsInScope:   blocks + "button dd dt select",
	impliedEnd:    "dd dt li optgroup option p rb rp rt rtc",
	heading:       "h1 h2 h3 h4 h5 h6",
	listItem:      "dd dt li",
	tablePart:     "caption col colgroup table tbody td tfoot th thead tr",
	holdsRows:     "colgroup table tbody tfoot thead tr",
	rowGroup:      "tbody tfoot thead",
	cell:          "td th",
	leavesSVG: "b big blockquote body br center code dd div dl dt em embed font h1 h2 h3 h4 h5 h6 head hr i img li listing " +
		"menu meta nobr ol p pre ruby s small span strike strong sub sup table tt u ul var",
	unknownEffect: "frame frameset image listing math plaintext selectedcontent xmp",
}

// An atom's upper bits are its offset in the package's one string, and its low byte is its length. So these index
// a table, which is several times as quick as a map.
const (
	atomLengthBits = 8
	maxAtomOffset  = 1 << 12
	maxTraitName   = 16
)

var traitTable = func() (table [maxAtomOffset][maxTraitName]trait) {
	for t, names := range tagsByTrait {
		for name := range strings.FieldsSeq(names) {
			if tag := atom.Lookup([]byte(name)); tag != 0 {
				table[tag>>atomLengthBits][len(name)] |= t
			}
		}
	}
	return table
}()

func traitsOf(tag atom.Atom) trait {
	offset, length := tag>>atomLengthBits, tag&(1<<atomLengthBits-1)
	if offset >= maxAtomOffset || length >= maxTraitName {
		return 0
	}
	return traitTable[offset][length]
}
