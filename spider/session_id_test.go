package spider_test

import (
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

var withSessionIDs = map[string]string{
	"/a;jsessionid=1F.node1":                "/a",
	"/a;JSESSIONID=x!-12:3;color=red?p=1#f": "/a;color=red?p=1#f",
	"/a;jsessionid=1;jsessionid=2/b":        "/a/b",
	"/a;jsessionid=1F&id=5":                 "/a&id=5",
	"/a?id=5;jsessionid=1F":                 "/a?id=5",
	"/a?PHPSESSID=1f":                       "/a",
	"/a?x=1&phpsessid=1f&y=2":               "/a?x=1&y=2",
	"/a?CFID=1&CFTOKEN=2&id=3":              "/a?id=3",
	"/a?ASPSESSIONIDQQGGQGPG=AB":            "/a",
	"/(X(1)S(abc12))/a.aspx":                "/a.aspx",
}

var withoutSessionIDs = []string{
	"/a?", "/a?sid=1&session=2&cfid=3", "/a;v=1", "/a?q=jsessionid", "/a#;jsessionid=1", "/wiki/(S)", "/a?phpsessid=1f;id=5",
}

func TestWithoutSessionID(t *testing.T) {
	const site = "https://a.example"
	for path, want := range withSessionIDs {
		testenv.Equal(t, spider.WithoutSessionID(site+path), site+want)
	}
	for _, path := range withoutSessionIDs {
		testenv.Equal(t, spider.WithoutSessionID(site+path), site+path)
	}
}

func TestABodyLosesNothingButItsSessionID(t *testing.T) {
	testenv.Equal(t, spider.FormWithoutSessionID("PHPSESSID=1f&page=2"), "page=2")
	for _, body := range []string{`{"from":"/a?x=1&jsessionid=1F","page":2}`, "/a?x=1&PHPSESSID=1f\r\n--boundary\r\npage 2"} {
		testenv.Equal(t, spider.FormWithoutSessionID(body), body)
	}
}

func FuzzWithoutSessionID(f *testing.F) {
	for path := range withSessionIDs {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, url string) {
		clean := spider.WithoutSessionID(url)
		rest := url
		for i := range len(clean) {
			_, after, found := strings.Cut(rest, clean[i:i+1])
			if !found {
				t.Fatalf("%q became %q, which is not a part of it", url, clean)
			}
			rest = after
		}
		if !strings.Contains(url, "#") && !strings.HasSuffix(spider.WithoutSessionID(url+"&id=5"), "id=5") {
			t.Fatalf("%q loses a parameter that follows it", url)
		}
	})
}
