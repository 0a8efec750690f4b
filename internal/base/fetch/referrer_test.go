package fetch

import (
	"net/http"
	"testing"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func headerOf(t *testing.T, request *Request) http.Header {
	client := newClient(t, Options{Secrets: secret.NewSet(map[string]string{"KEY": "hush/hush"})})
	address, err := parseURL(request.URL)
	testenv.Check(t, err)
	return client.header(request, address)
}

func TestRefererFollowsThePolicy(t *testing.T) {
	const (
		origin = "https://a.example/"
		page   = origin + "list?p=2"
	)
	for policy, want := range map[string][]string{
		"": {page, origin, ""}, "no-referrer": {"", "", ""}, "same-origin": {page, "", ""},
		"origin": {origin, origin, origin}, "no-referrer-when-downgrade": {page, page, ""}, "unsafe-url": {page, page, page},
	} {
		var got []string
		for _, url := range []string{origin + "item", "https://b.example/", "http://a.example/"} {
			link := &spider.Task{URL: url, ReferrerPolicy: policy}
			link.Referer = ShortReferer(page, link)
			got = append(got, headerOf(t, &Request{URL: url, Referrer: ReferrerOf(link)}).Get("Referer"))
		}
		testenv.Equal(t, got, want)
	}
}

func TestRefererHoldsNoSecret(t *testing.T) {
	const site = "https://a.example"
	for page, want := range map[string]string{
		"/list?key=${KEY}": "/list", "/list?key=hush/hush": "/list", "/list?key=hush%2Fhush": "/list",
		"/${KEY:path}/list?p=1": "/", "/$%7BKEY%7D/list": "/", "/list?p=1": "/list?p=1",
	} {
		linked := &Request{URL: site + "/item", Trust: Own, Referrer: Referrer{URL: site + page}}
		testenv.Equal(t, headerOf(t, linked).Get("Referer"), site+want)
		// A login and a rendered page give it as a header.
		given := &Request{URL: site + "/item", Trust: Own, Header: map[string]string{"Referer": site + page}}
		testenv.Equal(t, headerOf(t, given).Get("Referer"), site+want)
	}
}

func TestAPostNamesItsOriginUntilItLeavesIt(t *testing.T) {
	post := &Request{Method: http.MethodPost, URL: "https://a.example/buy", Referrer: Referrer{URL: "https://a.example/cart"}}
	testenv.Equal(t, headerOf(t, post).Get("Origin"), "https://a.example")
	redirect := &Response{URL: post.URL, Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {"https://b.example/"}}}
	next, err := redirect.Redirect(post)
	testenv.Check(t, err)
	testenv.Equal(t, headerOf(t, next).Get("Origin"), "null")
	testenv.Equal(t, headerOf(t, next).Get("Referer"), "https://a.example/")
}

func TestAPagesMetaOverridesItsReferrerPolicy(t *testing.T) {
	for body, want := range map[string]string{
		"": "origin", `<META content=Never NAME = 'Referrer'>`: "no-referrer", `<meta name=referrer content=odd>`: "origin",
		`<meta name=referrer content=never><p><meta name=referrer content=default>`: "",
	} {
		page := &spider.Response{Header: http.Header{"Referrer-Policy": {"same-origin, origin, odd"}}, Body: []byte(body)}
		testenv.Equal(t, ReferrerPolicy(page), want)
	}
}
