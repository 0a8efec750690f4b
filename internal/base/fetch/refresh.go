package fetch

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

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
	inMeta  bool
}

// MayRefresh reports whether Refresh needs to be asked, which takes the decompressed body.
func (r *Response) MayRefresh() bool {
	return r.OK() && (len(r.Header["Refresh"]) > 0 || mayBeHTML(r.Header))
}

// Refresh returns the request that follows from a page which only leads on to another,
// by a Refresh header or a <meta>. For any other page it returns nil.
func (r *Response) Refresh(from *Request, page *spider.Response) (*Request, error) {
	found, ok := findRefresh(page, from.Render)
	if !ok {
		return nil, nil
	}
	scratch := scratchCopy(page)
	target, isWeb := found.target(scratch)
	if !isWeb {
		return nil, nil
	}
	isReload := r.secrets.Mask(target) == r.secrets.Mask(r.URL)
	// Asking again gives another page only after a form, or with a new cookie.
	mayDiffer := from.Method == http.MethodPost || len(r.Header["Set-Cookie"]) > 0
	if isReload && !mayDiffer {
		return nil, nil
	}
	if (isReload || found.seconds > shortDelay) && hasOwnContent(scratch, found.seconds, target) {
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

// target resolves the link as the page's others are. It reports false for one that is not http or https.
func (r refresh) target(page *spider.Response) (string, bool) {
	if r.link == "" {
		return page.URL, true
	}
	page.Charset() // A query is escaped in the page's encoding once that is known.
	if r.inMeta && hasTag(page.Body, "<base") {
		page.CSS("base") // Links are resolved against <base> once the page is parsed.
	}
	return page.Resolve(r.link)
}

func hasTag(page []byte, start string) bool {
	return bytes.Contains(bytes.ToLower(page), []byte(start))
}

// findRefresh returns the first valid refresh, which is the only one that a browser obeys.
func findRefresh(page *spider.Response, willRender bool) (refresh, bool) {
	found, ok := parseRefresh(escapeHighBytes(page.Header.Get("Refresh")))
	if ok {
		return found, true
	}
	found, ok = firstMetaRefresh(page.Header, page.Body)
	if !ok || willRender && hasTag(page.Body, "<script") {
		return refresh{}, false // Scripts must run first, so the browser follows this one.
	}
	if strings.ContainsFunc(found.link, func(r rune) bool { return r > unicode.MaxASCII }) {
		return firstMetaRefresh(page.Header, []byte(scratchCopy(page).Text()))
	}
	return found, true
}

func firstMetaRefresh(header http.Header, page []byte) (refresh, bool) {
	for content := range metaContents(header, page, metaRefresh) {
		found, ok := parseRefresh(content)
		if ok {
			found.inMeta = true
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
