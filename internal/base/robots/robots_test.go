package robots

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestRules(t *testing.T) {
	for name, test := range map[string]struct{ file, allowed, disallowed string }{
		"longest match":     {"user-agent: *\nallow: /a/b\ndisallow: /a\ndisallow: /a/b/c", "/a/b /b", "/a /ab /a/b/c"},
		"allow wins a tie":  {"user-agent: *\ndisallow: /a\nallow: /a", "/a", ""},
		"wildcards":         {"user-agent: *\ndisallow: /*.pdf$\ndisallow: /*?*sid=", "/a.pdf?x /sid=", "/a/b.pdf /a.pdf.pdf /p?a&sid=1"},
		"own group only":    {"user-agent: *\ndisallow: /\nuser-agent: ReCrawl/2\ndisallow: /x", "/y", "/x"},
		"own empty group":   {"user-agent: *\ndisallow: /\nuser-agent: recrawl", "/y", ""},
		"groups merge":      {"user-agent: recrawl\ndisallow: /x\nuser-agent: b\ndisallow: /z\nuser-agent: a\n\nuser-agent: recrawl\ndisallow: /y", "/z", "/x /y"},
		"another's prefix":  {"user-agent: recrawler\ndisallow: /\nuser-agent: re\ndisallow: /", "/a", ""},
		"rule before group": {"disallow: /a\nuser-agent: *\ndisallow:", "/a", ""},
		"other lines":       {"\uFEFFUser-Agent : * # all\rSitemap: http://a/\rjunk\rDISALLOW:/a#b\r\n", "/A", "/a"},
		"escapes":           {"user-agent: *\ndisallow: /书\ndisallow: /%62az\ndisallow: /a%2fb\ndisallow: /s-%2A", "/a/b /s-x", "/%e4%b9%a6 /baz /a%2Fb /s-*"},
		"itself":            {"user-agent: *\ndisallow: /", "/robots.txt", "/"},
		"past the limit":    {"user-agent: *\ndisallow: /a\n#" + strings.Repeat("x", MaxSize) + "\ndisallow: /b", "/b", "/a"},
	} {
		rules := Parse([]byte(test.file), "recrawl")
		for want, paths := range map[bool]string{true: test.allowed, false: test.disallowed} {
			for path := range strings.FieldsSeq(paths) {
				if rules.Allows(path) != want {
					t.Errorf("%s: %s: allowed should be %v", name, path, want)
				}
			}
		}
	}
	rules := Parse([]byte("user-agent: a\ncrawl-delay: 9\nuser-agent: *\ncrawl-delay: 1.5\nsitemap: http://a/s.xml"), "recrawl")
	testenv.Equal(t, rules.Delay, 1500*time.Millisecond)
	testenv.Equal(t, rules.Sitemaps, []string{"http://a/s.xml"})
}

// The oracle is the RFC's wording as regular expressions.
func TestMatchingAgreesWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 309))
	word := func(alphabet string) string {
		text := "/"
		for range random.IntN(6) {
			text += string(alphabet[random.IntN(len(alphabet))])
		}
		return text
	}
	for range 3000 {
		file := "user-agent: *\n"
		path := word("ab/")
		want := true
		longest := -1
		for range random.IntN(5) {
			pattern := word("ab/*") + []string{"", "$"}[random.IntN(2)]
			allow := random.IntN(2) == 0
			file += map[bool]string{true: "allow: ", false: "disallow: "}[allow] + pattern + "\n"
			if regexp.MustCompile("^"+strings.ReplaceAll(pattern, "*", ".*")).MatchString(path) && (len(pattern) > longest || len(pattern) == longest && allow) {
				want = allow
				longest = len(pattern)
			}
		}
		if Parse([]byte(file), "recrawl").Allows(path) != want {
			t.Fatalf("%s should be allowed: %v, by\n%s", path, want, file)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("user-agent: *\ndisallow: /*a%2$\ncrawl-delay: 1e99", "/a%2")
	f.Fuzz(func(t *testing.T, file, path string) {
		rules := Parse([]byte(file), "recrawl")
		if rules.Delay < 0 || rules.Allows(path) != rules.Allows(canonical(path)) && canonical(path) != "/robots.txt" {
			t.Fatalf("%q on %q", path, file)
		}
	})
}
