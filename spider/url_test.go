package spider

import (
	"math/rand/v2"
	"strings"
	"testing"

	whatwg "github.com/nlnwa/whatwg-url/url"
)

func TestLinksResolveAsInABrowser(t *testing.T) {
	for link, want := range map[string]string{
		"#a":                             "http://shop.example/dir/page?a=1",
		"\n /p/1\t":                      "http://shop.example/p/1",
		"../a b?q=书 x&b=%zz|":            "http://shop.example/a%20b?q=%E4%B9%A6%20x&b=%zz|",
		`\\other.example\x`:              "http://other.example/x",
		"HTTPS://User:pw@例え.Example:443": "https://xn--r8jz45g.example/",
		"?b=2&a=1&b":                     "http://shop.example/dir/page?b=2&a=1&b",
		"http://0x7f.1/":                 "http://127.0.0.1/",
		"mailto:a@shop.example":          "",
		"javascript:void(0)":             "",
		"http://":                        "",
	} {
		if got, _ := htmlPage("").Resolve(link); got != want {
			t.Errorf("%q: got %q, want %q", link, got, want)
		}
	}
}

func TestLinksFollowThePagesBaseAndEncoding(t *testing.T) {
	page := htmlPage("<meta charset=gbk><base href='//cdn.example/b/'><a href='\xca\xe9?q=\xca\xe9'></a><a href=/top></a><a>no link</a>")
	var result Result
	result.Follow(page.CSS("a"), "next")
	if len(result.Tasks) != 2 || result.Tasks[0].URL != "http://cdn.example/b/%E4%B9%A6?q=%CA%E9" || result.Tasks[1].URL != "http://cdn.example/top" {
		t.Fatalf("got %+v", result.Tasks)
	}
}

func TestNormalURLsAreThoseThatTheParserKeeps(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	normal := 0
	pick := func(most int, options string) (text string) {
		for range 1 + random.IntN(most) {
			pieces := strings.Fields(options)
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 50_000 {
		url := pick(1, "http:// https:// http:// HTTP:// http:/") + pick(2, "a a.b shop.cn 1.2.3.4 1.2.3.04 256.1.1.1 0x1 a.1 xn--a. A . - a-b.") +
			pick(1, "/ / / :80/ :443/ :8080/ :08080/ :99999/ ?") + pick(5, "a B 1 / / . .. %2e %2E % ? = & ; : , + ~ _ - ' # ^ | \\")
		if !isNormal(url) {
			continue
		}
		normal++
		if parsed, err := whatwg.Parse(url); err != nil || parsed.Href(false) != url {
			t.Fatalf("%q is not normal: %v, %v", url, parsed, err)
		}
	}
	if normal < 1000 {
		t.Fatalf("only %d URLs were normal, which proves little", normal)
	}
}
