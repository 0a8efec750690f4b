package fetch

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxCookieBytes bounds a cookie's name and value together, as in browsers.
	maxCookieBytes = 4096
	// maxCookieAge is the 400 days to which browsers cut a Max-Age, in seconds.
	maxCookieAge = 400 * 24 * 60 * 60
)

// storeCookies puts the cookies of an answer in a jar.
func storeCookies(jar http.CookieJar, address *url.URL, header http.Header) {
	var cookies []*http.Cookie
	for _, line := range header["Set-Cookie"] {
		if cookie := parseSetCookie(line); cookie != nil {
			cookies = append(cookies, cookie)
		}
	}
	if len(cookies) > 0 {
		jar.SetCookies(cookieURL(address), cookies)
	}
}

// cookieURL makes the jar match paths as they are sent. It would otherwise unescape them.
func cookieURL(address *url.URL) *url.URL {
	if address.RawPath == address.Path {
		return address
	}
	return &url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.RawPath}
}

// parseSetCookie follows RFC 6265 section 5.2, which keeps far more than net/http does.
// As in Chromium, a pair without "=" is a value without a name. It returns nil for a
// line that a browser ignores.
func parseSetCookie(line string) *http.Cookie {
	pair, attributes, _ := strings.Cut(line, ";")
	cookie := &http.Cookie{}
	cookie.Name, cookie.Value = splitCookiePair(pair)
	size := len(cookie.Name) + len(cookie.Value)
	// Sent back, the value of such a cookie would pass for another's name and value.
	isAmbiguous := cookie.Name == "" && strings.Contains(cookie.Value, "=")
	if size == 0 || size > maxCookieBytes || isAmbiguous || strings.ContainsFunc(pair, isControl) {
		return nil
	}
	for attribute := range strings.SplitSeq(attributes, ";") {
		name, value, _ := strings.Cut(attribute, "=")
		setCookieAttribute(cookie, strings.ToLower(trimBlanks(name)), trimBlanks(value))
	}
	return cookie
}

func isControl(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }

func trimBlanks(text string) string { return strings.Trim(text, " \t") }

func splitCookiePair(pair string) (name, value string) {
	name, value, hasName := strings.Cut(pair, "=")
	if !hasName {
		return "", trimBlanks(pair)
	}
	return trimBlanks(name), trimBlanks(value)
}

// setCookieAttribute ignores an attribute that it does not know or cannot read.
func setCookieAttribute(cookie *http.Cookie, name, value string) {
	switch name {
	case "expires":
		if expires, ok := parseCookieDate(value); ok {
			cookie.Expires = expires
		}
	case "max-age":
		seconds, err := strconv.Atoi(value)
		switch {
		case errors.Is(err, strconv.ErrSyntax):
		case seconds <= 0:
			cookie.MaxAge = -1 // This is how net/http says "at once".
		default:
			cookie.MaxAge = min(seconds, maxCookieAge)
		}
	case "domain":
		if value != "" {
			cookie.Domain = value
		}
	case "path":
		cookie.Path = value
	case "secure":
		cookie.Secure = true
	}
}

// The tokens of a cookie's date. Each token is the first of these that it matches and that is still missing.
var cookieDateParts = [...]*regexp.Regexp{
	regexp.MustCompile(`^(\d\d?):(\d\d?):(\d\d?)(?:\D|$)`),
	regexp.MustCompile(`^(\d\d?)(?:\D|$)`),
	regexp.MustCompile(`(?i)^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)`),
	regexp.MustCompile(`^(\d{2,4})(?:\D|$)`),
}

// parseCookieDate follows RFC 6265 section 5.1.1.
func parseCookieDate(text string) (time.Time, bool) {
	var found [len(cookieDateParts)][]string
	for token := range strings.FieldsFuncSeq(text, isDateDelimiter) {
		for i, part := range cookieDateParts {
			if found[i] != nil {
				continue
			}
			found[i] = part.FindStringSubmatch(token)
			if found[i] != nil {
				break
			}
		}
	}
	var parts []string
	for _, match := range found {
		if match == nil {
			return time.Time{}, false
		}
		parts = append(parts, match[1:]...)
	}
	last := len(parts) - 1
	year, _ := strconv.Atoi(parts[last]) // It is all digits.
	switch {
	case year < 70:
		year += 2000
	case year < 100:
		year += 1900
	}
	parts[last] = strconv.Itoa(year)
	date, err := time.Parse("15 4 5 2 Jan 2006", strings.Join(parts, " "))
	return date, err == nil && year > 1600
}

func isDateDelimiter(r rune) bool {
	return r == '\t' || r >= ' ' && r <= '/' || r >= ';' && r <= '@' || r >= '[' && r <= '`' || r >= '{' && r <= '~'
}

// mergeCookies lets what the site has set replace a given cookie of that name.
func mergeCookies(given string, set []*http.Cookie) string {
	var pairs []string
	for pair := range strings.SplitSeq(given, ";") {
		pair = trimBlanks(pair)
		name, _ := splitCookiePair(pair)
		if pair != "" && !slices.ContainsFunc(set, func(c *http.Cookie) bool { return c.Name == name }) {
			pairs = append(pairs, pair)
		}
	}
	for _, cookie := range set {
		if cookie.Name == "" {
			pairs = append(pairs, cookie.Value)
		} else {
			pairs = append(pairs, cookie.Name+"="+cookie.Value)
		}
	}
	return strings.Join(pairs, "; ")
}
