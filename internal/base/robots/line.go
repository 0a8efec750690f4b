package robots

import "strings"

// spellings lists how each key may start, once its hyphens, underscores and spaces are gone.
var spellings = map[string][]string{
	"user-agent":  {"useragent"},
	"allow":       {"allow"},
	"disallow":    {"disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"},
	"sitemap":     {"sitemap"},
	"crawl-delay": {"crawldelay"},
}

var withoutSeparators = strings.NewReplacer("-", "", "_", "", " ", "", "\t", "")

// splitLine returns a line's key in its standard spelling, or "" if it has no known
// one. A line of exactly two words needs no colon.
func splitLine(line string) (key, value string) {
	line, _, _ = strings.Cut(line, "#")
	written, value, hasColon := strings.Cut(line, ":")
	words := strings.Fields(line)
	// The first colon may be part of the value, as in "Sitemap https://a.example/".
	lacksColon := len(words) == 2 && !strings.Contains(words[0], ":") && !strings.HasPrefix(words[1], ":")
	if lacksColon && standardKey(words[0]) != "" {
		return standardKey(words[0]), words[1]
	}
	if !hasColon {
		return "", ""
	}
	return standardKey(written), strings.TrimSpace(value)
}

func standardKey(written string) string {
	written = withoutSeparators.Replace(strings.ToLower(strings.TrimSpace(written)))
	for key, starts := range spellings {
		for _, start := range starts {
			if strings.HasPrefix(written, start) {
				return key
			}
		}
	}
	return ""
}
