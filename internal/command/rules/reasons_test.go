package rules_test

import (
	"fmt"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func TestEachNullHasItsTrueReason(t *testing.T) {
	const mislabelled = `<meta charset=gbk><h1>t</h1><p>3.5万</p><a href="/书">a</a>`
	for _, test := range []struct{ field, page, value, reason string }{
		{`{ css = "p", type = "number" }`, mislabelled, "null", "set the spider's encoding"},
		{`{ css = "a", type = "url" }`, mislabelled, "null", "set the spider's encoding"},
		{`{ header = "X-Total" }`, product, "null", "the answer has no header 'X-Total'"},
		{`{ css = "p", json = "n", type = "number" }`, `<p>{"n": [1,234]}`, "null", "a JSON object or list"},
		{`{ css = "p", json = "n", type = "int" }`, `<p>{"n": {"min": null, "count": 3}}`, "null", "a JSON object or list"},
		{`{ css = "p", json = "n", type = "url" }`, `<p>{"n": ["/a.png"]}`, "null", "a JSON object or list"},
		{`{ css = "p", type = "int", all = true }`, "<p>1-2<p>5<p>none", "[null,5,null]", `"none" cannot be read`},
		{`{ each = "tr", fields.n = { css = "b", required = true } }`, product, "[]", "each match lacks a required field, such as n"},
	} {
		trial := try(t, "fields.title = 'h1'\nfields.f = "+test.field, test.page)
		testenv.Equal(t, trial.Items[0].Fields.Get("f").Raw, test.value)
		testenv.Contains(t, fmt.Sprint(trial.Notes), test.reason)
	}
}

func TestAFileIsNotBlamedOnItsEncoding(t *testing.T) {
	c := crawltest.New(t, crawltest.NewSite(t, nil), "tasks.urls = ['SITE']\npages.p.fields.title = 'h1'")
	_, err := engine.Try(t.Context(), "s", c.Job, spider.Task{URL: "http://shop.example/", Page: "p"}, []byte("%PDF-1.4\n\xe2\xe3"))
	testenv.Contains(t, err, "a file (application/pdf)")
}

func TestATrialSavesTextAsUTF8AndFilesAsTheyAre(t *testing.T) {
	c := crawltest.New(t, crawltest.NewSite(t, nil), "tasks.urls = ['SITE']\npages.p.fields.title = 'h1'")
	for body, want := range map[string]string{
		"<meta charset=gbk>\xca\xe9": "\uFEFF<meta charset=gbk>书",
		"<p>\xca\xe9":                "<p>\xca\xe9",
		"%PDF-1.4\n\xe2\xe3\x00":     "%PDF-1.4\n\xe2\xe3\x00",
		"%PDF-1.4\n%%EOF":            "%PDF-1.4\n%%EOF",
	} {
		// The answer is saved even if it cannot be read.
		trial, _ := engine.Try(t.Context(), "s", c.Job, spider.Task{URL: "http://shop.example/", Page: "p"}, []byte(body))
		testenv.Equal(t, string(trial.Saved), want)
	}
}
