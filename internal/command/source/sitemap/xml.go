package sitemap

import (
	"cmp"
	"slices"
	"strings"
)

// A format names the elements of one kind of XML sitemap.
type format struct {
	// entries starts with the usual one.
	entries []string
	// dates has the preferred one first.
	dates  []string
	isFeed bool
}

// formats are known by their root elements.
var formats = map[string]*format{
	"urlset":       {entries: []string{"url", "sitemap"}, dates: []string{"lastmod"}},
	"sitemapindex": {entries: []string{"sitemap", "url"}, dates: []string{"lastmod"}},
	"rss":          {entries: []string{"item"}, dates: []string{"pubdate"}, isFeed: true},
	"feed":         {entries: []string{"entry"}, dates: []string{"updated", "modified"}, isFeed: true},
}

// nested are the elements inside an entry whose links and dates are not the entry's.
var nested = []string{"image", "video", "news", "pagemap", "source", "content", "summary", "description"}

// An xmlReader makes entries of tokens. It keeps no stack of elements, so that a tag
// which is missing or stray has no effect past its entry.
type xmlReader struct {
	base    string
	entries []Entry

	format *format // nil before the first root
	// rootsOpen is 0 at the end of a whole file, which may be several documents joined.
	rootsOpen int
	// prefixes are those of the format's own namespace.
	prefixes map[string]bool
	entry    *openEntry
}

// An openEntry is an entry whose end has not been read.
type openEntry struct {
	name, base string
	// values has the text of each element that was closed.
	values map[string]string
	// element is the one whose text is being gathered.
	element string
	text    strings.Builder
	// skipping is the nested element that is being passed over.
	skipping string
}

func (r *xmlReader) read(t token) {
	if t.kind == startTag && strings.Contains(t.text, "xmlns:") {
		r.declarePrefixes(t)
	}
	isOwn := r.prefixes[t.prefix]
	switch {
	case t.kind == startTag && formats[t.name] != nil && (isOwn || r.rootsOpen == 0):
		r.startRoot(t)
	case r.rootsOpen == 0:
		// Junk stands before or after the root.
	case t.kind == endTag && formats[t.name] == r.format && isOwn:
		r.endEntry()
		r.rootsOpen--
	case isOwn && slices.Contains(r.format.entries, t.name):
		r.endEntry()
		if t.kind == startTag {
			r.startEntry(t)
		}
	case t.kind == startTag && isOwn && t.name == "loc" && r.lacksEntryTag():
		r.endEntry()
		r.startEntry(token{name: r.format.entries[0]})
		r.entry.read(t, isOwn)
	case r.entry != nil:
		r.entry.read(t, isOwn)
	}
}

// lacksEntryTag reports whether a <loc> here belongs to an entry whose start tag is missing.
func (r *xmlReader) lacksEntryTag() bool {
	return !r.format.isFeed && (r.entry == nil || r.entry.skipping == "" && r.entry.values["loc"] != "")
}

func (r *xmlReader) declarePrefixes(t token) {
	for name, namespace := range t.attributes() {
		prefix, isDeclaration := strings.CutPrefix(name, "xmlns:")
		if isDeclaration && strings.Contains(namespace, "sitemaps.org/schemas/sitemap/") {
			r.prefixes[prefix] = true
		}
	}
}

func (r *xmlReader) startRoot(t token) {
	r.entry = nil
	r.format = formats[t.name]
	r.rootsOpen++
	r.prefixes[t.prefix] = true
	r.base = baseOf(t, r.base)
}

// baseOf returns the URL that links within an element are resolved against.
func baseOf(t token, outer string) string {
	if base := t.attributes()["xml:base"]; base != "" {
		return resolve(outer, base)
	}
	return outer
}

func (r *xmlReader) startEntry(t token) {
	r.entry = &openEntry{name: t.name, base: baseOf(t, r.base), values: map[string]string{}}
}

func (r *xmlReader) endEntry() {
	open := r.entry
	if open == nil {
		return
	}
	r.entry = nil
	entry := Entry{Number: len(r.entries) + 1, URL: open.values["loc"], IsSitemap: open.name == "sitemap"}
	if r.format.isFeed {
		entry.URL = open.values["link"]
	}
	if entry.URL == "" && absoluteURL.MatchString(open.values["guid"]) {
		entry.URL = open.values["guid"]
	}
	entry.Err = checkURL(entry.URL)
	// In a <loc>, a.example/1 is more likely a URL without its scheme than a relative one.
	if entry.Err == nil && (r.format.isFeed || strings.HasPrefix(entry.URL, "/")) {
		entry.URL = resolve(open.base, entry.URL)
	}
	for _, name := range r.format.dates {
		entry.Lastmod = cmp.Or(entry.Lastmod, open.values[name])
	}
	r.entries = append(r.entries, entry)
}

// read takes a token inside the entry. isOwn says that a tag is of the format's namespace.
func (e *openEntry) read(t token, isOwn bool) {
	switch {
	case e.skipping != "":
		if t.kind == endTag && t.name == e.skipping {
			e.skipping = ""
		}
	case t.kind == textToken:
		e.text.WriteString(t.text)
	case t.kind == endTag:
		if t.name == e.element {
			e.keep(t.name, strings.TrimSpace(e.text.String()))
		}
		e.element = ""
	default:
		e.startElement(t, isOwn)
	}
}

func (e *openEntry) startElement(t token, isOwn bool) {
	e.element = ""
	e.text.Reset()
	attributes := t.attributes()
	switch {
	case slices.Contains(nested, t.name):
		e.skipping = t.name
	case !isOwn || attributes["ispermalink"] == "false":
		// Its text is not the page's URL or date.
	case t.name == "link" && attributes["href"] != "":
		if cmp.Or(attributes["rel"], "alternate") == "alternate" {
			e.keep("link", resolve(baseOf(t, e.base), attributes["href"]))
		}
	default:
		e.element = t.name
	}
}

// keep stores the first value of each element.
func (e *openEntry) keep(name, value string) { e.values[name] = cmp.Or(e.values[name], value) }
