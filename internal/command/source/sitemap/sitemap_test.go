package sitemap

import (
	"slices"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

const (
	one = "<url><loc>http://a/1</loc></url>"
	two = "<url><loc>http://a/2</loc></url>"
)

// documents gives the entries of each, in which ! is a flawed one and > marks a sitemap.
var documents = map[string]string{
	"<br><b>Warning</b>: x < y\n<?xml version='1.0'?><urlset>" + one + "<!-- " + two + " --></urlset>junk":         "/1",
	"<urlset>" + one + "</urlset>\uFEFF<?xml version='1.0'?><urlset>" + two + "</urlset>":                          "/1 /2",
	"<s:urlset><s:url><image:loc>http://a/i</image:loc><s:loc><![CDATA[ http://a/1 ]]></s:loc></s:url></s:urlset>": "/1",
	"<urlset><url><image xmlns='i'><loc>http://a/i</loc></image><loc>/1</loc><lastmod>d</lastmod></url></urlset>":  "/1@d",
	"<urlset><url><loc>http://a/1?a&copy=1&amp;b&#38;c</loc></url></urlset>":                                       "/1?a&copy=1&b&c",
	"<urlset><url><loc>http://a/1</loc><url><loc>http://a/x</url><loc>http://a/2</loc></url><url/></urlset>":       "/1 ! /2 !",
	"<urlset><url><loc><![CDATA[http://a/x</url><url><loc><![CDATA[http://a/1]]></loc></url>" + two + "</urlset>":  "! /1 /2",
	"<urlset><url><loc>http://a/\x01</loc></url>" + two + "</urlset>":                                              "! /2",
	"<sitemapindex><sitemap><loc>http://a/1</loc></sitemap></sitemapindex>":                                        ">/1",
	"<rss><channel><link>http://a/</link><item><title>a < b</title><link>http://a/1</link></item></channel></rss>": "/1",
	"<rss><item><atom:link href='http://a/x'/><guid>http://a/1</guid><pubDate>d</pubDate></item></rss>":            "/1@d",
	"<feed><link href='/'/><entry><link rel='edit' href='/x'/><link href='1'/><updated>d</updated></entry></feed>": "/1@d",
	"<feed xml:base='/b/'><entry><link rel='alternate' href='1'/><modified>d</modified></entry></feed>":            "/b/1@d",
	"<feed><entry><source><link href='/x'/></source><content src='/y'/><link href='http://a/1'/></entry></feed>":   "/1",
	"\n# pages\nhttp://a/1\r\n\uFEFFhttp://a/2\r":                                                                  "/1 /2",
	"<urlset/>": "",
}

func describe(entries []Entry) string {
	var words []string
	for _, entry := range entries {
		word := strings.TrimSuffix(strings.TrimPrefix(entry.URL, "http://a")+"@"+entry.Lastmod, "@")
		if entry.Err != nil {
			word = "!"
		}
		if entry.IsSitemap {
			word = ">" + word
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestFormatsAndFlaws(t *testing.T) {
	for text, want := range documents {
		entries, err := Parse("http://a/s.xml", text)
		if got := describe(entries); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestEveryCutIsNoticedAndGivesNoPartOfAURL(t *testing.T) {
	whole := "<urlset>" + one + two + "</urlset>"
	for end := range len(whole) {
		entries, err := Parse("http://a/s.xml", whole[:end])
		if err == nil || !slices.Contains([]string{"", "/1", "/1 /2"}, describe(entries)) {
			t.Errorf("%q gives %v, %v", whole[:end], entries, err)
		}
	}
}

func TestErrorPagesAreNoSitemaps(t *testing.T) {
	for _, text := range []string{" ", "Forbidden", "<html>\nSee\nhttp://a/help\n</html>", `{"error": 1}`} {
		_, err := Parse("http://a/s.xml", text)
		testenv.Contains(t, err, "not a sitemap")
	}
}

func FuzzParse(f *testing.F) {
	for text := range documents {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := Parse("http://a/s.xml", text)
		for _, entry := range entries {
			if entry.URL == "" && entry.Err == nil {
				t.Fatalf("%q gives an entry with neither a URL nor an error", text)
			}
		}
	})
}
