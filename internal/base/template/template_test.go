package template

import (
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

var fields = In("http://a.example:81/x", spider.NewFields("id", spider.RawJSON("1.50"), "q", "a/b &书", "link", "http://b.example/?x=1", "供应商", "京东", "none", nil))

func TestText(t *testing.T) {
	for source, want := range map[string]string{
		"{id}-{供应商}@{host}": "1.50-京东@a.example:81", "{{id}} {{{id}}}": "{id} {1.50}", `{"a":{"id":{id}}}`: `{"a":{"id":1.50}}`, "{ } {": "{ } {",
	} {
		got, err := Parse(source).Text(fields)
		testenv.Check(t, err)
		testenv.Equal(t, got, want)
	}
	_, err := Parse("{none}").Text(fields)
	testenv.Contains(t, err, "{none} has no value")
}

func TestURL(t *testing.T) {
	got, err := Parse("{link}&q={q}").URL(fields, simplifiedchinese.GB18030)
	testenv.Check(t, err)
	testenv.Equal(t, got, "http://b.example/?x=1&q=a%2Fb+%26%CA%E9")
	_, err = Parse("http://{q}.example/").URL(fields, nil)
	testenv.Contains(t, err, "host name")
}

func staysInPlace(t *testing.T, value string) {
	filled, err := Parse("http://a.example/p/{v}/end?q={v}&z=1").URL(In("", spider.NewFields("v", value)), nil)
	if value == "." || value == ".." {
		testenv.Contains(t, err, "path")
		return
	}
	normalized, err := spider.NormalizeURL(filled)
	testenv.Check(t, err)
	parsed, err := url.Parse(normalized)
	testenv.Check(t, err)
	testenv.Equal(t, []string{parsed.Host, parsed.Path}, []string{"a.example", "/p/" + value + "/end"})
	testenv.Equal(t, parsed.Query(), url.Values{"q": {value}, "z": {"1"}})
}

func TestAValueNeverLeavesItsPlaceInAURL(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pieces := append(strings.Fields(`a / . .. ? # & = % %2e + \ @ : 书 { } {v} "`), " ", "\n")
	for range 2000 {
		value := ""
		for range random.IntN(5) {
			value += pieces[random.IntN(len(pieces))]
		}
		staysInPlace(t, value)
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(`{"a":{id}}{{x}}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Parse(text).URL(fields, nil)
		got, err := Parse(strings.NewReplacer("{", "{{", "}", "}}").Replace(text)).Text(fields)
		testenv.Check(t, err)
		testenv.Equal(t, got, text)
		if utf8.ValidString(text) {
			staysInPlace(t, text)
		}
	})
}
