package fetch

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/recrawl/recrawl/spider"
)

const (
	// A refresh within shortDelay seconds leaves no time to read the page.
	shortDelay = 5
	// A notice that a page has moved has at most maxNoticeBytes of text, and
	// refreshes within maxNoticeDelay seconds.
	maxNoticeBytes = 500
	maxNoticeDelay = 60
)

// A refresh is the instruction of a Refresh header, or of its <meta>.
type refresh struct {
	seconds int
	link    string // empty for the page itself
}

// MayRefresh reports whether Refresh needs to be asked, which takes the decompressed body.
func (r *Response) MayRefresh() bool {
	return r.OK() && (len(r.Header["Refresh"]) > 0 || mayBeHTML(r.Header))
}

// Refresh returns the request that follows from a page which only leads on to another,
// by a Refresh header or a <meta>. For any other page it returns nil.
func (r *Response) Refresh(from *Request, page *spider.Response) (*Request, error) {
	found, ok := findRefresh(page, from.Render)
	if !ok || found.link == "" {
		return nil, nil
	}
	scratch := scratchCopy(page)
	if bytes.Contains(bytes.ToLower(page.Body), []byte("<base")) && len(r.Header["Refresh"]) == 0 {
		scratch.CSS("base") // Links are resolved against <base> once the page is parsed.
	}
	target, isWeb := scratch.Resolve(found.link)
	if !isWeb || r.secrets.Mask(target) == r.secrets.Mask(r.URL) {
		return nil, nil
	}
	if found.seconds > shortDelay && hasOwnContent(scratch, found.seconds, target) {
		return nil, nil
	}
	next, err := r.nextRequest(from, target)
	if err != nil {
		return nil, err
	}
	next.becomeGet()
	next.Referrer = Referrer{URL: r.URL, Policy: ReferrerPolicy(page)}.toward(target)
	return next, nil
}

// findRefresh returns the first valid refresh, which is the only one that a browser obeys.
func findRefresh(page *spider.Response, willRender bool) (refresh, bool) {
	if found, ok := parseRefresh(escapeHighBytes(page.Header.Get("Refresh"))); ok {
		return found, true
	}
	for content := range metaContents(page, metaRefresh) {
		if willRender && bytes.Contains(bytes.ToLower(page.Body), []byte("<script")) {
			break // The scripts must run first, so the browser follows this one.
		}
		if found, ok := parseRefresh(content); ok {
			return found, true
		}
	}
	return refresh{}, false
}

var (
	// refreshSyntax captures the whole seconds, and all that follows the separator.
	refreshSyntax = regexp.MustCompile(`(?s)^\s*(?:(\d+)|\.)[\d.]*(?:$|(?:\s*[;,]|\s)\s*(.*))`)
	refreshLabel  = regexp.MustCompile(`^[Uu][Rr][Ll]\s*=\s*`)
)

// parseRefresh follows the "shared declarative refresh steps" of the HTML standard.
func parseRefresh(text string) (refresh, bool) {
	match := refreshSyntax.FindStringSubmatch(text)
	if match == nil {
		return refresh{}, false
	}
	seconds, _ := strconv.Atoi(match[1]) // No digits give 0, and too many the largest number.
	link := refreshLabel.ReplaceAllString(match[2], "")
	if strings.HasPrefix(link, `"`) || strings.HasPrefix(link, "'") {
		link, _, _ = strings.Cut(link[1:], link[:1])
	}
	return refresh{seconds: seconds, link: strings.Trim(link, htmlSpace)}, true
}

// hasOwnContent is false for a blank page, and for a short notice that links to where it leads.
func hasOwnContent(page *spider.Response, seconds int, target string) bool {
	if !mayBeHTML(page.Header) {
		return len(bytes.TrimSpace(page.Body)) > 0
	}
	text := strings.TrimSpace(strings.Join(page.CSS("body").Texts(), ""))
	if text == "" {
		return len(page.CSS("script, img, iframe, form")) > 0
	}
	linksToTarget := slices.ContainsFunc(page.CSS("a[href]"), func(anchor spider.Node) bool {
		link, _ := anchor.Link()
		return link == target
	})
	isNotice := linksToTarget && len(text) <= maxNoticeBytes && seconds <= maxNoticeDelay
	return !isNotice
}
