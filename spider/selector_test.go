package spider

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func htmlPage(source string) *Response { return pageOf("text/html", source) }

func pageOf(contentType, source string) *Response {
	return &Response{URL: "http://shop.example/dir/page?a=1", Header: http.Header{"Content-Type": {contentType}}, Body: []byte(source)}
}

func wantTexts(t *testing.T, page *Response, got Nodes, want ...string) {
	t.Helper()
	if page.Err() != nil {
		t.Fatal(page.Err())
	}
	if diff := cmp.Diff(want, got.Texts(), cmpopts.EquateEmpty()); diff != "" {
		t.Fatal(diff)
	}
}

const catalogue = `<!doctype html><title>Shop</title>
<div id=outer class="box wide"><p>one</p><div id=inner><p>two</p></div><p>three</p></div>
<h1>
  <b>New</b> Tea&nbsp;pot <script>track()</script><style>b{}</style> <i>sale</i> now
</h1>
<table><tr><td>a<td><td><b>c</b></table>
<ul><li>12<li>5<br>kg</ul>
<a href=" /x " data-Id="7">Next</a><a>next</a>
<noscript><img src="/lazy.png"></noscript>
<script type="application/ld+json">{"sku": 12345678901234567890, "name": "line
break"}</script>`

func TestCSS(t *testing.T) {
	for selector, want := range map[string][]string{
		"h1":                                  {"New Tea pot sale now"},
		"h1::text":                            {"Tea\u00a0pot", "now"},
		"#outer ::text":                       {"one", "two", "three"},
		"#outer > p::text":                    {"one", "three"},
		"h1 > b::text, title":                 {"Shop", "New"},
		"a::attr(href)":                       {"/x"},
		"a::attr('data-id')":                  {"7"},
		"h1 b::html":                          {"<b>New</b>"},
		"td":                                  {"a", "", "c"},
		"ul":                                  {"12 5 kg"},
		`a:contains("Next")`:                  {"Next"},
		"noscript img::attr(src)":             {"/lazy.png"},
		"p, #inner p":                         {"one", "two", "three"},
		`[class="box wide"] > p:nth-child(3)`: {"three"},
	} {
		t.Run(selector, func(t *testing.T) {
			page := htmlPage(catalogue)
			wantTexts(t, page, page.CSS(selector), want...)
		})
	}
}

func TestCSSWithinAnElement(t *testing.T) {
	page := htmlPage(catalogue)
	inner := page.CSS("#inner")[0]
	wantTexts(t, page, inner.CSS("::attr(id)"), "inner")
	wantTexts(t, page, inner.CSS("div:nth-child(2) p"), "two")
	wantTexts(t, page, inner.CSS(".box p"))
	wantTexts(t, page, page.CSS("a::attr(href)")[0].Owner().CSS("::text"), "Next")
}

func TestXPath(t *testing.T) {
	for expression, want := range map[string][]string{
		"//div/p":                               {"one", "two", "three"},
		"//p[.='three']/preceding::p":           {"one", "two"},
		"//p[.='two']/ancestor::div/@id":        {"outer", "inner"},
		"//title | //a/@href | //title":         {"Shop", "/x"},
		"//table/tbody/tr/td[1]":                {"a"},
		"//table/tr/td":                         nil,
		"//h1/text()":                           {"Tea\u00a0pot", "now"},
		"count(//p)":                            {"3"},
		"string(//a/@href)":                     {"/x"},
		"string(//none)":                        nil,
		"boolean(//none)":                       {"false"},
		`//div[has-class("wide")]/@id`:          {"outer"},
		"//a/@href/..":                          {"Next"},
		"substring-after(//li[1], '1')":         {"2"},
		"//li[.='12']/following-sibling::li[1]": {"5 kg"},
	} {
		t.Run(expression, func(t *testing.T) {
			page := htmlPage(catalogue)
			wantTexts(t, page, page.XPath(expression), want...)
		})
	}
	page := htmlPage(catalogue)
	inner := page.CSS("#inner")[0]
	wantTexts(t, page, inner.XPath(".//p"), "two")
	wantTexts(t, page, inner.XPath("//p"), "one", "two", "three")
}

func TestCompiledXPathIsSharedSafely(t *testing.T) {
	selector, _ := CompileXPath("//div/p[last()]")
	var running sync.WaitGroup
	for range 8 {
		running.Go(func() {
			for range 50 {
				if got := selector.All(htmlPage(catalogue).Root()).Texts(); !cmp.Equal(got, []string{"two", "three"}) {
					t.Errorf("got %q", got)
				}
			}
		})
	}
	running.Wait()
}

func TestJSON(t *testing.T) {
	page := htmlPage(`{"data": {"id": 9007199254740993, "price": 1.50, "list": [{"n": 1}, {"n": 2}], "none": null, "html": "<b>bold</b>"}}`)
	wantTexts(t, page, page.JSON("data.list.#.n"), "1", "2")
	wantTexts(t, page, page.JSON("data.none"))
	wantTexts(t, page, page.JSON("data.html")[0].CSS("b"), "bold")
	got := NewFields("id", page.JSON("data.id")[0].Value(), "price", page.JSON("data.price")[0].Value(), "row", page.JSON("data.list")[0].Value())
	if want := Fields(`{"id":9007199254740993,"price":1.50,"row":{"n":1}}`); got != want {
		t.Fatalf("got %s", got)
	}

	page = htmlPage(catalogue)
	script := page.CSS("script[type]")[0]
	wantTexts(t, page, append(script.JSON("sku"), script.JSON("name")...), "12345678901234567890", "line\nbreak")
	page.JSON("sku")
	if page.Err() == nil || !strings.Contains(page.Err().Error(), "not JSON") {
		t.Fatalf("got %v", page.Err())
	}
}

func TestXML(t *testing.T) {
	const feed = `<?xml version="1.0"?><rss xmlns:dc="http://purl.org/dc/elements/1.1/"><channel xmlns="urn:x"><item isPermaLink="no">
		<title><![CDATA[A <b> & c]]></title><link>http://a.example/1?x=1&y=2</link><pubDate>today</pubDate><dc:creator>Li</dc:creator></item></channel></rss>`
	for _, contentType := range []string{"application/rss+xml", "text/html"} {
		page := pageOf(contentType, feed)
		wantTexts(t, page, page.XPath("//item/pubDate | //item/dc:creator | //item/@isPermaLink"), "no", "today", "Li")
		wantTexts(t, page, page.XPath("//pubdate"))
		wantTexts(t, page, page.XPath("//*[namespace-uri()='http://purl.org/dc/elements/1.1/']"), "Li")
		wantTexts(t, page, page.CSS(`item title, link, pubDate, dc\:creator`), "A <b> & c", "http://a.example/1?x=1&y=2", "today", "Li")
		wantTexts(t, page, page.CSS("pubDate::html"), "<pubDate>today</pubDate>")
	}
	page := pageOf("application/xhtml+xml", `<?xml version="1.0"?><!DOCTYPE html><html><body><p>a<br/>b</p></body></html>`)
	wantTexts(t, page, page.CSS("p"), "a b")
}

func TestBadSelectorsSayWhy(t *testing.T) {
	for source, test := range map[string]struct {
		compile func(string) (Selector, error)
		want    string
	}{
		"//h1":        {CompileCSS, "looks like XPath"},
		"h1::txt":     {CompileCSS, "::text"},
		"h1[":         {CompileCSS, "bad CSS"},
		"//h1 junk":   {CompileXPath, "bad XPath"},
		"//h1) or (1": {CompileXPath, "not closed"},
		"nope(1)":     {CompileXPath, "bad XPath"},
		"$.data[0]":   {CompileJSON, "JSONPath"},
		"items[0].id": {CompileJSON, "JSONPath"},
		"(a":          {CompileRe, "missing closing"},
	} {
		if _, err := test.compile(source); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %q", source, err, test.want)
		}
	}
}

func TestPagesPastALimitAreRefused(t *testing.T) {
	for want, page := range map[string]*Response{
		"512":          htmlPage(strings.Repeat("<div>", 100_000)),
		"<body> tags":  htmlPage(strings.Repeat("<body a=1>", 100_000)),
		"open element": pageOf("text/xml", strings.Repeat("<a>", 1_000_000)),
		"never closed": pageOf("text/xml", "<rss><item>cut short"),
	} {
		page.CSS("a")
		if page.Err() == nil || !strings.Contains(page.Err().Error(), want) {
			t.Errorf("got %v, want %q", page.Err(), want)
		}
	}
	page := htmlPage(strings.Repeat("[", 5_000_000))
	page.JSON("0")
	if page.Err() == nil {
		t.Error("endless JSON was read")
	}
}
