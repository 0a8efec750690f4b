// Package sitemap reads the formats of sitemaps.org: XML, an index, text, RSS and Atom.
// A flaw in one entry costs that entry at most.
package sitemap

import (
	"errors"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/recrawl/recrawl/spider"
)

// An Entry names a page or another sitemap.
type Entry struct {
	// Number counts entries from 1, or lines in a text file.
	Number    int
	URL       string
	Lastmod   string
	IsSitemap bool
	// Err says why the entry cannot be used.
	Err error
}

var (
	errNoSitemap = errors.New("not a sitemap: it is empty, or has no <urlset>, <sitemapindex>, <rss>, <feed> or list of URLs")
	errCutOff    = errors.New("not a whole sitemap: its end is missing")
	errNoURL     = errors.New("the entry has no whole URL")
	errBadBytes  = errors.New("the entry's URL holds a control character, or bytes that are not UTF-8")
)

// Parse returns the entries of a document that came from the URL base. If its end is
// missing, Parse returns the whole entries before that, and an error.
func Parse(base, text string) ([]Entry, error) {
	reader := xmlReader{base: base, prefixes: map[string]bool{"": true}}
	for token := range tokens(text) {
		reader.read(token)
	}
	switch {
	case reader.format == nil:
		return parseText(text)
	case reader.rootsOpen > 0:
		return reader.entries, errCutOff
	default:
		return reader.entries, nil
	}
}

var absoluteURL = regexp.MustCompile(`(?i)^https?://`)

// parseText reads one URL a line. So that an error page does not pass for such a list,
// its first line or half of all must be URLs.
func parseText(text string) ([]Entry, error) {
	var entries []Entry
	number := 0
	urls := 0
	for line := range strings.Lines(lineEnds.Replace(text)) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if absoluteURL.MatchString(line) {
			urls++
		}
		entries = append(entries, Entry{Number: number, URL: line, Err: checkURL(line)})
	}
	if urls == 0 || 2*urls < len(entries) && !absoluteURL.MatchString(entries[0].URL) {
		return nil, errNoSitemap
	}
	return entries, nil
}

// lineEnds also drops the byte order marks of files that were joined.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "")

func checkURL(url string) error {
	isDamage := func(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) }
	switch {
	case url == "":
		return errNoURL
	case strings.ContainsFunc(url, isDamage):
		return errBadBytes
	default:
		return nil
	}
}

// resolve leaves a bad link as it is, to fail as a task.
func resolve(base, link string) string {
	url, err := spider.JoinURL(base, link)
	if err != nil || absoluteURL.MatchString(link) {
		return link
	}
	return url
}
