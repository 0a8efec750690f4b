// Package robots reads robots.txt as RFC 9309 says, plus Crawl-delay and Sitemap.
// It forgives the slips that Google's parser forgives.
package robots

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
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

// A rule is one Allow or Disallow line.
type rule struct {
	allow    bool
	length   int      // of the pattern; the longest rule that matches wins
	parts    []string // between the wildcards
	anchored bool     // the pattern ends in $
}

// Parse merges the groups that name agent or, if there is none, those for "*".
func Parse(file []byte, agent string) *Rules {
	if len(file) > MaxSize {
		// The line that the limit cuts is dropped whole.
		file = file[:bytes.LastIndexAny(file[:MaxSize], "\r\n")+1]
	}
	p := parser{agent: agent}
	// Even a part of a byte order mark is passed over.
	text := string(file)
	for _, part := range []string{"\xEF", "\xBB", "\xBF"} {
		text = strings.TrimPrefix(text, part)
	}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		p.readLine(line)
	}

	chosen := &p.forAnyone
	if p.namesAgent {
		chosen = &p.forAgent
	}
	chosen.Sitemaps = p.sitemaps
	slices.SortStableFunc(chosen.rules, byPrecedence)
	return chosen
}

// A parser gathers the rules for one agent and those for "*". A group is a run
// of User-agent lines and the rules below them.
type parser struct {
	agent               string
	namesAgent          bool // some group names the agent
	forAgent, forAnyone Rules
	sitemaps            []string

	// targets are the Rules that the current group adds to.
	targets []*Rules
	// inRules is set once the group has a rule, so that a User-agent line starts a new one.
	inRules bool
}

func (p *parser) readLine(line string) {
	key, value := splitLine(line)
	switch key {
	case "user-agent":
		p.readUserAgent(value)
	case "allow", "disallow", "crawl-delay":
		p.inRules = true
		for _, target := range p.targets {
			target.add(key, value)
		}
	case "sitemap":
		p.sitemaps = append(p.sitemaps, value)
	}
}

func (p *parser) readUserAgent(value string) {
	if p.inRules {
		p.targets = nil
		p.inRules = false
	}
	isAgent := strings.EqualFold(productToken(value), p.agent)
	isAnyone := value == "*" || strings.HasPrefix(value, "* ") || strings.HasPrefix(value, "*\t")
	switch {
	case isAgent && !slices.Contains(p.targets, &p.forAgent):
		p.targets = append(p.targets, &p.forAgent)
		p.namesAgent = true
	case isAnyone && !slices.Contains(p.targets, &p.forAnyone):
		p.targets = append(p.targets, &p.forAnyone)
	}
}

// byPrecedence puts longer rules first, and Allow before a Disallow of the same length.
func byPrecedence(a, b rule) int {
	switch {
	case a.length != b.length:
		return cmp.Compare(b.length, a.length)
	case a.allow == b.allow:
		return 0
	case a.allow:
		return -1
	default:
		return 1
	}
}

func isLetter(r rune) bool { return ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') }

// maxDelaySeconds keeps an absurd Crawl-delay from overflowing a Duration.
const maxDelaySeconds = 1e6

// productToken returns the name that a User-agent value starts with: "bot" of "bot/1.2".
func productToken(value string) string {
	end := strings.IndexFunc(value, func(r rune) bool { return r != '_' && r != '-' && !isLetter(r) })
	if end < 0 {
		return value
	}
	return value[:end]
}

// add takes an Allow, Disallow or Crawl-delay line, whose key is in lower case.
func (r *Rules) add(key, value string) {
	if key == "crawl-delay" {
		if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
			r.Delay = max(r.Delay, time.Duration(min(seconds, maxDelaySeconds)*float64(time.Second)))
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
	added.length += strings.Count(pattern, "*")
	if anchored {
		added.length += len("$")
	}
	r.rules = append(r.rules, added)

	// To allow a folder's index page is to allow the folder's own URL.
	folder, name := path.Split(value)
	if added.allow && folder != "" && strings.HasPrefix(name, "index.htm") {
		r.add(key, folder+"$")
	}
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

// matches finds each part at its first occurrence, which never needs backtracking.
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

// isDelimiter reports whether a character means something else in a URL once it is escaped.
func isDelimiter(c byte) bool { return strings.IndexByte(":/?#[]@!&()+,;=", c) >= 0 }

// canonical unescapes unreserved characters, and escapes in upper case those
// that a URL may spell either way. A literal * or $ is among the latter.
func canonical(path string) string {
	var out strings.Builder
	for i := 0; i < len(path); i++ {
		c := path[i]
		escaped := false
		if c == '%' && i+2 < len(path) {
			if value, err := strconv.ParseUint(path[i+1:i+3], 16, 8); err == nil {
				c = byte(value)
				escaped = true
				i += 2
			}
		}
		unreserved := isLetter(rune(c)) || ('0' <= c && c <= '9') || strings.IndexByte("-._~", c) >= 0
		if unreserved || (!escaped && isDelimiter(c)) {
			out.WriteByte(c)
		} else {
			fmt.Fprintf(&out, "%%%02X", c)
		}
	}
	return out.String()
}
