package spider

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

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

	err     error
	text    []byte
	charset encoding.Encoding
	json    string
	tree    *html.Node
	isXML   bool
	order   map[*html.Node]int
	base    *whatwg.Url
	origin  string // of base

	skimLength int
	cut        *cut // set while tree is of the start alone
}

// Err returns the first error met in reading the page.
func (r *Response) Err() error { return r.err }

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

func (r *Response) jsonText() string {
	if !r.IsJSON() {
		start := strings.Fields(string(r.text[:min(len(r.text), 60)]))
		r.fail(fmt.Errorf("the page is not JSON: it starts with %q", strings.ToValidUTF8(strings.Join(start, " "), "")))
	}
	return r.json
}

func (r *Response) document() *html.Node {
	if r.tree != nil {
		return r.tree
	}
	text := r.decoded()
	if r.isXML = looksLikeXML(text, r.Header.Get("Content-Type")); r.isXML {
		tree, err := parseXML(text)
		r.fail(err)
		r.tree = tree
	} else if r.tree = r.parseStart(text); r.tree == nil {
		r.tree = r.parseHTML(text)
	}
	return r.tree
}

// parseHTML turns scripting off, so that <noscript> holds elements.
func (r *Response) parseHTML(text []byte) *html.Node {
	if len(text) > 64<<10 && countRootTags(text) > maxRootTags {
		r.fail(fmt.Errorf("the page has more than %d <html> and <body> tags", maxRootTags))
		return &html.Node{Type: html.DocumentNode}
	}
	tree, err := html.ParseWithOptions(bytes.NewReader(text), html.ParseOptionEnableScripting(false))
	if err != nil {
		r.fail(errors.Join(errors.New("parse HTML"), err))
		return &html.Node{Type: html.DocumentNode}
	}
	return tree
}

// maxRootTags bounds the attribute merging of repeated <html> and <body> tags,
// which takes quadratic time in the parser.
const maxRootTags = 2000

func countRootTags(text []byte) (count int) {
	for at := indexTag(text, "html", "body"); at >= 0; at = indexTag(text, "html", "body") {
		text, count = text[at+1:], count+1
	}
	return count
}
