package fetch

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

const refreshingSite = "http://a.example"

func meta(content string) string { return `<meta http-equiv="refresh" content="` + content + `">` }

// refreshCases give where the page /dir/old leads, or "" if it is read itself.
var refreshCases = map[string]string{
	meta("0; url=/new"):                                   "/new",
	meta(" 1.5 ,URL = 'new' x"):                           "/dir/new",
	meta("0 new?a=1&amp;b=2"):                             "/dir/new?a=1&b=2",
	meta("soon; url=/a") + meta("0;/b") + meta("0;/c"):    "/b",
	`<META CONTENT='0;url=/new' HTTP-EQUIV = Refresh />`:  "/new",
	`<base href=/base/>` + meta("0;new"):                  "/base/new",
	"<meta charset=gbk>" + meta("0;/\xca\xe9?q=\xca\xe9"): "/%E4%B9%A6?q=%CA%E9",
	meta("3;/new") + "Moved":                              "/new",
	meta("30;/new"):                                       "/new",
	meta("10;/new") + "We have <a href=/new>moved</a>":    "/new",
	meta("1800;/logout") + "<h1>An article</h1>":          "",
	meta("0"):                                                   "",
	meta("0;old#top"):                                           "",
	meta("0;javascript:go()"):                                   "",
	"<noscript>" + meta("0;/new"):                               "",
	"<template>" + meta("0;/new"):                               "",
	"<script>" + meta("0;/new"):                                 "",
	"<!--" + meta("0;/new"):                                     "",
	`{"html": "<meta http-equiv=refresh content=0;/new>"}`:      "",
	`got({"html": "<meta http-equiv=refresh content=0;/new>"})`: "",
}

func refreshOf(t testing.TB, header http.Header, body []byte) string {
	response := &Response{URL: refreshingSite + "/dir/old", Status: http.StatusOK, Header: header}
	next, err := response.Refresh(&Request{URL: response.URL}, &spider.Response{URL: response.URL, Header: header, Body: body})
	testenv.Check(t, err)
	if next == nil {
		return ""
	}
	return strings.TrimPrefix(next.URL, refreshingSite)
}

func TestAMetaRefreshIsARedirect(t *testing.T) {
	for body, want := range refreshCases {
		if got := refreshOf(t, http.Header{}, []byte(body)); got != want {
			t.Errorf("%q led to %q, want %q", body, got, want)
		}
	}
}

func TestHeadersBearOnARefresh(t *testing.T) {
	testenv.Equal(t, refreshOf(t, http.Header{"Refresh": {"0; url=new"}}, []byte("<base href=/>"+meta("0;/other"))), "/dir/new")
	testenv.Equal(t, refreshOf(t, http.Header{"Content-Type": {"text/plain"}}, []byte(meta("0;/new"))), "")
	withCookie := http.Header{"Refresh": {"0"}, "Set-Cookie": {"checked=1"}}
	testenv.Equal(t, refreshOf(t, withCookie, nil), "/dir/old")
	testenv.Equal(t, refreshOf(t, withCookie, []byte("<h1>Live scores</h1>")), "")
}

func FuzzRefresh(f *testing.F) {
	for _, content := range []string{"0; url=/new", " 1.5 ,URL = 'new' x", ".", "99999999999999999999 //b.example"} {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		found, _ := parseRefresh(content)
		if found.seconds < 0 || !strings.Contains(content, found.link) {
			t.Fatalf("%q gave %+v", content, found)
		}
		refreshOf(t, http.Header{"Refresh": {content}}, nil)
	})
}

// The scan that stops early must find what tokenizing the whole page finds.
func FuzzMetaScan(f *testing.F) {
	for body := range refreshCases {
		f.Add([]byte(body))
	}
	f.Add([]byte("<meta name=referrer content=never>"))
	f.Fuzz(func(t *testing.T, body []byte) {
		refreshOf(t, http.Header{}, body)
		for _, kind := range []metaKind{metaRefresh, metaReferrer} {
			got := slices.Collect(metaContents(nil, body, kind))
			// The scan knows no character reference in the attribute that marks a kind.
			if dataStart.Match(body) || bytes.Contains(body, []byte("&")) || bytes.Contains(bytes.ToLower(body), []byte("template")) {
				return
			}
			var want []string
			tokens := html.NewTokenizer(bytes.NewReader(body))
			for tokenType := tokens.Next(); tokenType != html.ErrorToken; tokenType = tokens.Next() {
				name, _ := tokens.TagName()
				attributes := attributesOf(tokens)
				if string(name) == "meta" && tokenType != html.EndTagToken && strings.EqualFold(attributes[kind.attribute], kind.value) {
					want = append(want, attributes["content"])
				}
			}
			testenv.Equal(t, got, want)
		}
	})
}

// BenchmarkMetaScan gives what looking for a refresh and a referrer policy adds to a page of 600 KB.
func BenchmarkMetaScan(b *testing.B) {
	const row = `<li class="offer flex"><a href="/p/1?from=list">Fine coffee 咖啡</a><span class="price">12.50</span> in stock, and sent today</li>`
	rows := strings.Repeat(row, 600_000/len(row))
	for name, body := range map[string]string{
		"none":    rows,
		"in head": `<meta name="referrer" content="always"><noscript>` + meta("0;/plain") + "</noscript>" + rows,
		"at end":  rows + "<noscript>" + meta("0;/plain") + "</noscript>",
	} {
		page := &spider.Response{URL: refreshingSite + "/", Header: http.Header{"Content-Type": {"text/html"}}, Body: []byte(body)}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				findRefresh(page, false)
				ReferrerPolicy(page)
			}
		})
	}
	b.Run("a full parse to compare", func(b *testing.B) {
		for b.Loop() {
			(&spider.Response{Body: []byte(rows)}).CSS("span.price")
		}
	})
}
