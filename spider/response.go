package spider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	whatwg "github.com/nlnwa/whatwg-url/url"
	"golang.org/x/net/html"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// A Response is the answer to a task. It is decoded and parsed on first use,
// and belongs to one goroutine.
//
// Reading never returns an error. The first one (an unknown encoding, a bad
// selector, a page that is not JSON) is kept in Err and fails the task.
type Response struct {
	Task   Task
	URL    string // after redirects
	Status int
	Header http.Header
	// Body is decompressed but not decoded. It is reused once Parse returns.
	Body []byte
	// Encoding is a label that overrides the page's own.
	Encoding string
	// KeptAt is zero unless the page is a kept one, and then says when it was fetched. Such a page has no Set-Cookie.
	KeptAt time.Time
	// Explain asks for a Note on each value that is missing, not only on the first of a field. recrawl try sets it.
	Explain bool

	err error
	// doubt is why a JSON path gave no match where there may be a value.
	doubt error

	// Each of these is filled in on first use.
	text    []byte // Body as UTF-8
	charset encoding.Encoding
	json    string // text without surrounding space, if it is JSON
	tree    *html.Node
	isXML   bool
	quirks  bool                  // the tree is HTML in quirks mode
	scripts map[string]script     // by their text
	radios  map[*html.Node]bool   // whether each radio button that says so is still checked
	order   map[*html.Node]int    // each node's position in document order
	lines   map[*html.Node][]line // by the element that they are in
	base    *whatwg.Url           // what links are resolved against
	origin  string                // the scheme and host of base

	places map[*html.Node]place
	// steps counts the work of its selectors.
	steps int
	// skim is set only while a Skimmer reads the page.
	skim *skim
}

// Err returns the first error met in reading the page.
func (r *Response) Err() error { return r.err }

// fail keeps the first error for Err. A nil error changes nothing.
func (r *Response) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// Root returns the whole page, to select from.
func (r *Response) Root() Node { return Node{page: r, kind: pageNode} }

// CSS selects from the page. See CompileCSS.
func (r *Response) CSS(selector string) Nodes { return r.Root().CSS(selector) }

// XPath selects from the page. See CompileXPath.
func (r *Response) XPath(expression string) Nodes { return r.Root().XPath(expression) }

// JSON selects from the page. See CompileJSON.
func (r *Response) JSON(path string) Nodes { return r.Root().JSON(path) }

// Re selects from the page's text. See CompileRe.
func (r *Response) Re(pattern string) Nodes { return r.Root().Re(pattern) }

// Text returns the body as UTF-8.
func (r *Response) Text() string { return string(r.decoded()) }

// Charset returns the name of the encoding that the body is read in.
func (r *Response) Charset() string {
	r.decoded()
	name, _ := htmlindex.Name(r.charset) // it came from that index
	return name
}

// decoded returns the body as UTF-8, which it decodes on first use.
func (r *Response) decoded() []byte {
	if r.charset == nil {
		var err error
		r.text, r.charset, err = decode(r.Body, r.Header.Get("Content-Type"), r.Encoding)
		r.fail(err)
	}
	return r.text
}

// IsJSON reports whether the body is JSON, whatever its content type says.
func (r *Response) IsJSON() bool {
	if r.json == "" && json.Valid(r.decoded()) {
		r.json = strings.TrimSpace(r.Text())
	}
	return r.json != ""
}

// document returns the page's tree, which it parses as XML or HTML on first use.
func (r *Response) document() *html.Node {
	if r.tree != nil {
		return r.tree
	}
	text := r.decoded()
	r.isXML = looksLikeXML(text, r.Header.Get("Content-Type"))
	if r.isXML {
		tree, err := parseXML(text)
		r.fail(err)
		r.tree = tree
		return r.tree
	}
	if r.skim != nil {
		r.tree = r.parsePruned(text)
	} else {
		r.tree = r.parseHTML(text)
	}
	r.quirks = inQuirksMode(r.tree) && !strings.Contains(r.Header.Get("Content-Type"), "xml")
	return r.tree
}

// parseHTML turns scripting off, so that <noscript> holds elements.
func (r *Response) parseHTML(text []byte) *html.Node {
	if len(text) > smallPageBytes && countRootTags(text) > maxRootTags {
		r.fail(fmt.Errorf("the page has more than %d <html> and <body> tags", maxRootTags))
		return &html.Node{Type: html.DocumentNode}
	}
	tree, err := html.ParseWithOptions(bytes.NewReader(text), html.ParseOptionEnableScripting(false))
	if err == nil {
		err = sealTemplates(tree)
	}
	if err != nil {
		r.fail(errors.Join(errors.New("parse HTML"), err))
		return &html.Node{Type: html.DocumentNode}
	}
	return tree
}

// maxRootTags bounds the attribute merging of repeated <html> and <body> tags,
// which takes quadratic time in the parser.
const maxRootTags = 2000

// smallPageBytes is the size up to which a page is too short for such tags to matter.
const smallPageBytes = 64 << 10

func countRootTags(text []byte) (count int) {
	for {
		at := indexTag(text, "html", "body")
		if at < 0 {
			return count
		}
		count++
		text = text[at+1:]
	}
}
