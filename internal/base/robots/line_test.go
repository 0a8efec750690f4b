package robots

import (
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestSlipsAreUnderstood(t *testing.T) {
	for _, agent := range []string{"useragent: *", "User agent: *", "User agent:*", "user-agent *", "User_Agents : *", "\xEF\xBBuser-agent: *\tall"} {
		for _, rule := range []string{"disallow /a", "Disallow\t/a # b: c", "Dissallow: /a", "dissalow:/a", "disalow /a", "diasllow :/a", "DISALLAW: /a", "Disallowed: /a"} {
			rules := Parse([]byte(agent+"\n"+rule), "recrawl")
			if rules.Allows("/a") || !rules.Allows("/b") {
				t.Errorf("%q with %q should disallow /a alone", agent, rule)
			}
		}
	}
	rules := Parse([]byte("Site-map: http://a/1\nsitemap http://a/2\nSitemaps:http://a/3"), "recrawl")
	testenv.Equal(t, rules.Sitemaps, []string{"http://a/1", "http://a/2", "http://a/3"})
}

func TestProseIsNoRule(t *testing.T) {
	testenv.Equal(t, Parse([]byte("user-agent: *\ndisallow / for all\ndisallow\nplease disallow: /"), "recrawl").Allows("/"), true)
}

func TestAnAllowedIndexPageAllowsItsFolder(t *testing.T) {
	rules := Parse([]byte("user-agent: *\ndisallow: /\nallow: /a/index.html"), "recrawl")
	testenv.Equal(t, []bool{rules.Allows("/a/"), rules.Allows("/a/b")}, []bool{true, false})
}
