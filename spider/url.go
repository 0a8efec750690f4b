package spider

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	whatwg "github.com/nlnwa/whatwg-url/url"
	"golang.org/x/net/html/atom"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// NormalizeURL returns an absolute http or https URL as a browser would send
// it: escaped, and without its fragment, user name and password.
func NormalizeURL(raw string) (string, error) {
	return JoinURL("", raw)
}

// JoinURL resolves a reference against a base URL, and normalizes it.
func JoinURL(base, reference string) (string, error) {
	if isNormal(reference) {
		return reference, nil
	}
	parsed, err := whatwg.ParseRef(base, reference)
	if err != nil || !isWeb(parsed) {
		return "", fmt.Errorf("%q is not an http or https URL", reference)
	}
	return requestURL(parsed), nil
}

// The parts of an origin that the URL standard leaves as they are. A port needs
// four or five digits here, so it is never a scheme's default one.
const (
	normalDomain = `(?:[a-z0-9]+(?:-[a-z0-9]+)*\.)*[a-z]+`
	normalOctet  = `(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`
	normalIPv4   = `(?:` + normalOctet + `\.){3}` + normalOctet
	normalPort   = `(?::[1-9]\d{3}|:[1-5]\d{4})?`
)

var normalOrigin = regexp.MustCompile(`^https?://(?:` + normalDomain + `|` + normalIPv4 + `)` + normalPort + `$`)

// lastNormalOrigin saves matching normalOrigin again for a run of URLs of one site.
var lastNormalOrigin atomic.Pointer[string]

// isNormal reports whether a URL is certainly normalized already. Most URLs
// are, and this check is many times quicker than the parser.
func isNormal(url string) bool {
	hostEnd := strings.Index(url, "://") + len("://") + len(Host(url))
	origin := url[:min(len(url), hostEnd)]
	if last := lastNormalOrigin.Load(); last == nil || *last != origin {
		if !normalOrigin.MatchString(origin) {
			return false
		}
		lastNormalOrigin.Store(new(strings.Clone(origin)))
	}
	return isNormalPath(url[len(origin):])
}

// isNormalPath reports whether text is an absolute path, with its query, that
// needs no escaping and has no "." or ".." segment.
func isNormalPath(path string) bool {
	for _, c := range []byte(path) {
		if !isAlphanumeric(c) && strings.IndexByte("/.-_~?=&%,+:;", c) < 0 {
			return false
		}
	}
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") {
		return false
	}
	mayHaveDotSegment := strings.Contains(path, "/.") || strings.Contains(path, "/%2e") || strings.Contains(path, "/%2E")
	return !mayHaveDotSegment
}

// lowerCaseBit is all that tells an ASCII letter from its capital.
const lowerCaseBit = 0x20

func isAlphanumeric(c byte) bool {
	lower := c | lowerCaseBit
	return ('a' <= lower && lower <= 'z') || ('0' <= c && c <= '9')
}

// Host returns the host of a normalized URL, with its port unless that is the
// default one.
func Host(normalized string) string {
	_, rest, _ := strings.Cut(normalized, "://")
	host, _, _ := strings.Cut(rest, "/")
	return host
}

func isWeb(u *whatwg.Url) bool { return u.Scheme() == "http" || u.Scheme() == "https" }

// requestURL returns u without its fragment. It clears u's user name and password.
func requestURL(u *whatwg.Url) string {
	if u.Username() != "" || u.Password() != "" {
		u.SetUsername("")
		u.SetPassword("")
	}
	return u.Href(true)
}

// Resolve returns the URL that a browser would request for a link on this
// page. It reports false for a link that is not http or https.
func (r *Response) Resolve(link string) (string, bool) {
	if isNormal(link) {
		return link, true
	}
	if isNormalPath(link) && r.findBase() {
		return r.origin + link, true
	}
	resolved := r.resolve(link)
	if resolved == nil || !isWeb(resolved) {
		return "", false
	}
	return requestURL(resolved), true
}

// Absolute makes any link absolute, keeping its scheme and fragment. The result is a
// value to keep, so it has no session id. For a link to request, use Resolve.
func (r *Response) Absolute(link string) (string, bool) {
	resolved := r.resolve(link)
	if resolved == nil {
		return "", false
	}
	return WithoutSessionID(resolved.Href(false)), true
}

// FormEscape escapes a query or form value in the page's encoding.
func (r *Response) FormEscape(value string) string {
	r.decoded()
	return FormEscape(value, r.charset)
}

// FormEscape escapes a query or form value in an encoding, UTF-8 if nil. As in
// browsers, a character that the encoding lacks becomes an HTML reference.
func FormEscape(value string, charset encoding.Encoding) string {
	if charset != nil && asciiCompatible(charset) != unicode.UTF8 {
		if encoded, err := encoding.HTMLEscapeUnsupported(charset.NewEncoder()).String(value); err == nil {
			value = encoded
		}
	}
	return url.QueryEscape(value)
}

var nonASCII = regexp.MustCompile(`[^\x00-\x7f]+`)

// EncodeQuery escapes the non-ASCII characters of a link's query in an
// encoding, as a browser does for a page in that encoding.
func EncodeQuery(link string, charset encoding.Encoding) string {
	address, fragment, hasFragment := strings.Cut(link, "#")
	path, query, hasQuery := strings.Cut(address, "?")
	if !hasQuery || charset == nil || charset == unicode.UTF8 {
		return link
	}
	link = path + "?" + nonASCII.ReplaceAllStringFunc(query, func(s string) string { return FormEscape(s, charset) })
	if hasFragment {
		link += "#" + fragment
	}
	return link
}

// resolve parses a link against the page's base URL. It returns nil for a bad link.
func (r *Response) resolve(link string) *whatwg.Url {
	if !r.findBase() {
		return nil
	}
	if r.json == "" {
		link = EncodeQuery(link, r.charset)
	}
	resolved, err := r.base.Parse(link)
	if err != nil {
		return nil
	}
	return resolved
}

// findBase sets the page's base URL, and reports whether it has a valid one. It
// looks for <base href> only if the page has been parsed as markup.
func (r *Response) findBase() (found bool) {
	if r.base != nil {
		return true
	}
	base, err := whatwg.Parse(r.URL)
	if err != nil {
		r.fail(fmt.Errorf("the page's URL %q: %w", r.URL, err))
		return false
	}
	for n := r.tree; n != nil; n = nextWithin(n, r.tree) {
		if href, ok := attribute(n, "href"); ok && n.DataAtom == atom.Base {
			if declared, err := base.Parse(href); err == nil && isWeb(declared) {
				base = declared
			}
			break
		}
	}
	r.base = base
	r.origin = base.Scheme() + "://" + base.Host()
	return true
}

// RouteOf returns a URL's fragment, with its #, if it is one by which a script picks what to show.
func RouteOf(url string) string {
	_, fragment, _ := strings.Cut(url, "#")
	if strings.HasPrefix(fragment, "/") || strings.HasPrefix(fragment, "!") {
		return "#" + strings.TrimSpace(fragment)
	}
	return ""
}
