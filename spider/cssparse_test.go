package spider

import "testing"

func TestATemplateHasMarkupButNoContent(t *testing.T) {
	page := htmlPage(`<div><template><a href=/x>{{price}}</a></template>5</div>`)
	wantTexts(t, page, page.CSS("div, template, a"), "5", "")
	wantTexts(t, page, page.CSS("::text"), "5")
	wantTexts(t, page, page.XPath("string(//div)"), "5")
	wantTexts(t, page, page.CSS("template::html"), `<template><a href="/x">{{price}}</a></template>`)
}

func TestSelectorsThatBrowsersLack(t *testing.T) {
	page := htmlPage(`<p id=a>one (1)</p><p id=b>two</p><svg><use xlink:href="#c"/></svg>`)
	wantTexts(t, page, page.CSS(`p:matches(\((1|2)\))`), "one (1)")
	wantTexts(t, page, page.CSS(`p[id!=a]:contains("tw")`), "two")
	wantTexts(t, page, page.CSS(`[xlink\:href][*|href]::attr(xlink:href)`), "#c")
}

func FuzzCSS(f *testing.F) {
	for _, selector := range skimSelectors {
		f.Add(selector)
	}
	f.Fuzz(func(_ *testing.T, source string) {
		// Any selector must either be refused or run without a panic.
		if selector, err := CompileCSS(source); err == nil {
			selector.All(htmlPage(catalogue).Root())
		}
	})
}
