// Package robots reads robots.txt as RFC 9309 says, plus Crawl-delay and Sitemap.
package robots

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// MaxSize is how much of a file is read. The RFC asks for at least 500 KiB.
const MaxSize = 512 << 10

// Rules are what one file says to one crawler. The zero value allows everything.
type Rules struct {
	Delay    time.Duration
	Sitemaps []string
	rules    []rule // most specific first
}

type rule struct {
	allow    bool
	length   int
	parts    []string // between the wildcards
	anchored bool
}

// Parse merges the groups that name agent or, if there is none, those for "*".
func Parse(file []byte, agent string) *Rules {
	if len(file) > MaxSize {
		file = file[:bytes.LastIndexAny(file[:MaxSize], "\r\n")+1]
	}
	var named, anyone Rules
	var sitemaps []string
	var current []*Rules
	isNamed, inRules := false, false
	text := strings.TrimPrefix(string(file), "\uFEFF")
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		key, value, ok := strings.Cut(line, ":")
		if !ok {
			continue
		}
		switch key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value); key {
		case "user-agent":
			if inRules {
				current, inRules = nil, false
			}
			if strings.EqualFold(productToken(value), agent) && !slices.Contains(current, &named) {
				current, isNamed = append(current, &named), true
			} else if (value == "*" || strings.HasPrefix(value, "* ")) && !slices.Contains(current, &anyone) {
				current = append(current, &anyone)
			}
		case "allow", "disallow", "crawl-delay":
			inRules = true
			for _, group := range current {
				group.add(key, value)
			}
		case "sitemap":
			sitemaps = append(sitemaps, value)
		}
	}

	chosen := &anyone
	if isNamed {
		chosen = &named
	}
	chosen.Sitemaps = sitemaps
	slices.SortStableFunc(chosen.rules, func(a, b rule) int {
		if a.length == b.length && a.allow != b.allow {
			if a.allow {
				return -1
			}
			return 1
		}
		return cmp.Compare(b.length, a.length)
	})
	return chosen
}

func productToken(value string) string {
	end := strings.IndexFunc(value, func(r rune) bool { return r != '_' && r != '-' && (r|0x20 < 'a' || r|0x20 > 'z') })
	if end < 0 {
		return value
	}
	return value[:end]
}

func (r *Rules) add(key, value string) {
	if key == "crawl-delay" {
		if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
			r.Delay = max(r.Delay, time.Duration(min(seconds, 1e6)*float64(time.Second)))
		}
		return
	}
	if value == "" {
		return
	}
	pattern, anchored := strings.CutSuffix(value, "$")
	added := rule{allow: key == "allow", anchored: anchored, parts: strings.Split(pattern, "*")}
	for i, part := range added.parts {
		added.parts[i] = canonical(part)
		added.length += len(added.parts[i])
	}
	added.length += len(added.parts) - 1 + len(value) - len(pattern)
	r.rules = append(r.rules, added)
}

// Allows reports whether a path, with its query, may be fetched.
func (r *Rules) Allows(path string) bool {
	if len(r.rules) == 0 || path == "/robots.txt" {
		return true
	}
	path = canonical(path)
	for i := range r.rules {
		if r.rules[i].matches(path) {
			return r.rules[i].allow
		}
	}
	return true
}

// matches takes the first place of each part, which never needs backtracking.
func (r *rule) matches(path string) bool {
	rest, ok := strings.CutPrefix(path, r.parts[0])
	for i := 1; ok && i < len(r.parts); i++ {
		if r.anchored && i == len(r.parts)-1 {
			return strings.HasSuffix(rest, r.parts[i])
		}
		_, rest, ok = strings.Cut(rest, r.parts[i])
	}
	return ok && (!r.anchored || rest == "")
}

// canonical unescapes unreserved characters, and escapes in upper case those
// that a URL may spell either way. A literal * or $ is among the latter.
func canonical(path string) string {
	var out strings.Builder
	for i := 0; i < len(path); i++ {
		c, escaped := path[i], false
		if c == '%' && i+2 < len(path) {
			if value, err := strconv.ParseUint(path[i+1:i+3], 16, 8); err == nil {
				c, escaped, i = byte(value), true, i+2
			}
		}
		unreserved := c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' || strings.IndexByte("-._~", c) >= 0
		if unreserved || !escaped && strings.IndexByte(":/?#[]@!&()+,;=", c) >= 0 {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}
