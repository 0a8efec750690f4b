package spider

import (
	"regexp"
	"slices"
	"strings"
)

// The results of this file are part of stored task IDs. A new name changes the IDs of tasks that have it.

// sessionParameters are names that only ever hold a session id. Others, such as "sid", may name content.
var sessionParameters = []string{"jsessionid", "phpsessid", "asp.net_sessionid", "oscsid", "zenid", "cftoken"}

var (
	sessionPathParameter = regexp.MustCompile(`(?i);(?:jsessionid|phpsessid)=[^;/]*`)
	// aspNetSegment is the path segment of a cookieless session, as in /(X(1)S(id))/page.aspx.
	aspNetSegment = regexp.MustCompile(`/\((?:[A-Z]\([\w-]+\))*S\(\w+\)(?:[A-Z]\([\w-]+\))*\)(?:/|$)`)
)

// WithoutSessionID returns a URL without the session id that servers put in the links
// of a visitor who may lack cookies. Any other URL is returned as it is.
func WithoutSessionID(url string) string {
	address, _, _ := strings.Cut(url, "#")
	path, query, hasQuery := strings.Cut(address, "?")
	cleanPath := path
	if strings.Contains(path, ";") {
		cleanPath = sessionPathParameter.ReplaceAllString(cleanPath, "")
	}
	if strings.Contains(path, "/(") {
		cleanPath = aspNetSegment.ReplaceAllString(cleanPath, "/")
	}
	cleanQuery := FormWithoutSessionID(query)
	if cleanPath == path && cleanQuery == query {
		return url
	}
	fragment := url[len(address):]
	if !hasQuery || cleanQuery == "" && query != "" {
		return cleanPath + fragment
	}
	return cleanPath + "?" + cleanQuery + fragment
}

// FormWithoutSessionID is WithoutSessionID for a query, or the body of a form.
func FormWithoutSessionID(form string) string {
	hasSession := false
	for pair := range strings.SplitSeq(form, "&") {
		hasSession = hasSession || isSessionPair(pair)
	}
	if !hasSession {
		return form
	}
	// ColdFusion's CFID could be anything, were it not beside CFTOKEN.
	isColdFusion := strings.Contains(strings.ToLower(form), "cftoken=")
	pairs := slices.DeleteFunc(strings.Split(form, "&"), func(pair string) bool {
		return isSessionPair(pair) || isColdFusion && strings.HasPrefix(strings.ToLower(pair), "cfid=")
	})
	return strings.Join(pairs, "&")
}

func isSessionPair(pair string) bool {
	name, _, hasValue := strings.Cut(pair, "=")
	if !hasValue {
		return false
	}
	// Classic ASP ends the name with eight letters of its own.
	const asp = "aspsessionid"
	if len(name) >= len(asp) && strings.EqualFold(name[:len(asp)], asp) {
		return true
	}
	return slices.ContainsFunc(sessionParameters, func(known string) bool {
		return len(known) == len(name) && strings.EqualFold(known, name)
	})
}
