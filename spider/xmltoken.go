package spider

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"
)

// An xmlReader reads markup into a tree. What is not well-formed markup it reads
// as text, where encoding/xml would give up on the rest of the document.
type xmlReader struct {
	xmlBuilder
	rest string
	// missing holds the terminators that the rest is known to lack, so that none is sought twice.
	missing map[string]bool
}

const (
	xmlName      = `[\pL_:][\pL\pN\pM_:.·-]*`
	xmlAttribute = `([^\s<>=/"']+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s<>"']*[^\s<>"'/])))?`
	cdataStart   = "<![CDATA["
	cdataEnd     = "]]>"
)

var (
	wholeXMLName   = regexp.MustCompile(`^` + xmlName + `$`)
	xmlStartTag    = regexp.MustCompile(`^<(` + xmlName + `)((?:\s+` + xmlAttribute + `|[\w:-]+="[^"<]*")*)\s*/?>`)
	xmlAttributes  = regexp.MustCompile(xmlAttribute)
	xmlDirective   = regexp.MustCompile(`^<![A-Za-z](?:[^<>\["']|"[^"]*"|'[^']*')*[>\[]`)
	xmlReference   = regexp.MustCompile(`&(?:#\d+|#[xX][[:xdigit:]]+|\w+);`)
	lineNormalizer = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// next reads one text or one piece of markup.
func (r *xmlReader) next() {
	if r.rest[0] != '<' {
		text, _, _ := strings.Cut(r.rest, "<")
		r.rest = r.rest[len(text):]
		r.addText(unescapeXML(text))
		return
	}
	wasMarkup := r.markup()
	if !wasMarkup {
		r.rest = r.rest[1:]
		r.addText("<")
	}
}

// markup reads what starts at a <, and reports false if that is not markup.
func (r *xmlReader) markup() bool {
	switch {
	case strings.HasPrefix(r.rest, "</"):
		return r.endTag()
	case strings.HasPrefix(r.rest, cdataStart):
		return r.cdata()
	case strings.HasPrefix(r.rest, "<!--"):
		comment, found := r.between("<!--", "-->")
		if found {
			r.parent.AppendChild(&html.Node{Type: html.CommentNode, Data: comment})
		}
		return found
	case strings.HasPrefix(r.rest, "<?"):
		_, found := r.between("<?", "?>")
		return found
	case strings.HasPrefix(r.rest, "<!"):
		// The declarations inside a doctype's brackets are skipped one by one.
		directive := xmlDirective.FindString(r.rest)
		r.rest = r.rest[len(directive):]
		return directive != ""
	default:
		return r.startTag()
	}
}

// between consumes the opening, which is next, and all up to and with the terminator.
func (r *xmlReader) between(opening, terminator string) (content string, found bool) {
	if r.missing[terminator] {
		return "", false
	}
	content, rest, found := strings.Cut(r.rest[len(opening):], terminator)
	if !found {
		r.missing[terminator] = true
		return "", false
	}
	r.rest = rest
	return content, true
}

// cdata ends a section that lacks its terminator at its element's end tag, so that
// it does not take in the next entry. The sign of one is that both its element and
// that one's parent end before another section starts.
func (r *xmlReader) cdata() bool {
	content := r.rest[len(cdataStart):]
	section, _, _ := strings.Cut(content, cdataStart)
	if r.depth >= 2 && !strings.Contains(section, cdataEnd) {
		text, after, _ := strings.Cut(section, endTagOf(r.parent))
		if after != "" && strings.Contains(after, endTagOf(r.parent.Parent)) {
			r.rest = content[len(text):]
			r.addText(text)
			return true
		}
	}
	text, found := r.between(cdataStart, cdataEnd)
	r.addText(text)
	return found
}

func endTagOf(element *html.Node) string { return "</" + element.Namespace + ">" }

// bareTag returns what is between the < and the next >, or "" if another < comes first.
func (r *xmlReader) bareTag() string {
	length := strings.IndexAny(r.rest[1:], "<>")
	if length < 0 || r.rest[1+length] == '<' {
		return ""
	}
	return r.rest[1 : 1+length]
}

func (r *xmlReader) endTag() bool {
	tag := r.bareTag()
	name := strings.TrimSpace(strings.TrimPrefix(tag, "/"))
	closesParent := r.depth > 0 && name == r.parent.Namespace
	if !closesParent && !wholeXMLName.MatchString(name) {
		return false
	}
	r.rest = r.rest[len("<>")+len(tag):]
	// A stray </channel> inside an entry must not end the feed.
	isWrapper := name == "channel" || isFeedRoot(name)
	if closesParent || !isWrapper || !r.comesLater("</"+name+">") {
		r.close(name)
	}
	return true
}

func (r *xmlReader) comesLater(text string) bool {
	if !r.missing[text] && !strings.Contains(r.rest, text) {
		r.missing[text] = true
	}
	return !r.missing[text]
}

func (r *xmlReader) startTag() bool {
	// Most tags have no attributes, and need only the quicker pattern.
	if name := r.bareTag(); wholeXMLName.MatchString(name) {
		r.rest = r.rest[len("<>")+len(name):]
		r.open(xmlElement(name, ""))
		return true
	}
	tag := xmlStartTag.FindStringSubmatch(r.rest)
	if tag == nil {
		return false
	}
	r.rest = r.rest[len(tag[0]):]
	r.open(xmlElement(tag[1], tag[2]))
	if strings.HasSuffix(tag[0], "/>") {
		r.close(tag[1])
	}
	return true
}

func xmlElement(name, attributes string) *html.Node {
	element := &html.Node{Type: html.ElementNode, Data: strings.ToLower(name), Namespace: name}
	for _, attr := range xmlAttributes.FindAllStringSubmatch(attributes, -1) {
		value := unescapeXML(attr[2] + attr[3] + attr[4])
		element.Attr = append(element.Attr, html.Attribute{Key: strings.ToLower(attr[1]), Namespace: attr[1], Val: value})
	}
	return element
}

// unescapeXML knows HTML's entities, but only with their semicolon, so that a
// URL keeps its &copy=1.
func unescapeXML(text string) string {
	if !strings.Contains(text, "&") {
		return text
	}
	return xmlReference.ReplaceAllStringFunc(text, func(reference string) string {
		character := html.UnescapeString(reference)
		// A semicolon is left over if only the start of the name is an entity.
		if len(character) > 1 && strings.HasSuffix(character, ";") {
			return reference
		}
		return withoutControls(character)
	})
}

// withoutControls drops the characters that XML forbids. Those that part words give a space.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\v' || r == '\f':
			return ' '
		case r < ' ' && !isHTMLSpace(r):
			return -1
		default:
			return r
		}
	}, text)
}
