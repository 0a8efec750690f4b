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
		{`{ each = "tr", fields.n = { css = "b", required = true } }`, product, "[]", "each match lacks a required field, such as n"},
	} {
		trial := try(t, "fields.title = 'h1'\nfields.f = "+test.field, test.page)
		testenv.Equal(t, trial.Items[0].Fields.Get("f").Raw, test.value)
		testenv.Contains(t, fmt.Sprint(trial.Notes), test.reason)
	}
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
