package spider

import (
	"regexp"
	"slices"
	"strings"
)

// The results of this file are part of stored task IDs. A new name changes the IDs of tasks that have it.

// sessionParameters are names that only ever hold a session id. Others, such as "sid", may name content.
var sessionParameters = []string{"jsessionid", "phpsessid", "asp.net_sessionid", "oscsid", "zenid", "cftoken"}

// sessionValue has no character that could start other data, which must go on telling tasks apart.
const sessionValue = `[\w.:!%+,~*-]*=*`

var (
	wholeSessionValue = regexp.MustCompile(`^` + sessionValue + `$`)
	// sessionSuffix belongs in the path, but some sites put it after the query.
	sessionSuffix = regexp.MustCompile(`(?i)(?:;(?:jsessionid|phpsessid)=` + sessionValue + `)+([;/?&]|$)`)
	// aspNetSegment is the path segment of a cookieless session, as in /(X(1)S(id))/page.aspx.
	aspNetSegment = regexp.MustCompile(`/\((?:[A-Z]\([\w-]+\))*S\(\w+\)(?:[A-Z]\([\w-]+\))*\)(?:/|$)`)
)

// WithoutSessionID returns a URL without the session id that servers put in the links
// of a visitor who may lack cookies. Any other URL is returned as it is.
func WithoutSessionID(url string) string {
	address, _, _ := strings.Cut(url, "#")
	fragment := url[len(address):]
	if strings.Contains(address, ";") {
		address = sessionSuffix.ReplaceAllString(address, "$1")
		url = address + fragment
	}
	path, query, hasQuery := strings.Cut(address, "?")
	cleanPath := path
	if strings.Contains(path, "/(") {
		cleanPath = aspNetSegment.ReplaceAllString(cleanPath, "/")
	}
	cleanQuery := FormWithoutSessionID(query)
	if cleanPath == path && cleanQuery == query {
		return url
	}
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
		name, value, _ := strings.Cut(pair, "=")
		return isSessionPair(pair) || isColdFusion && strings.EqualFold(name, "cfid") && wholeSessionValue.MatchString(value)
	})
	return strings.Join(pairs, "&")
}

func isSessionPair(pair string) bool {
	name, value, hasValue := strings.Cut(pair, "=")
	return hasValue && isSessionName(name) && wholeSessionValue.MatchString(value)
}

func isSessionName(name string) bool {
	// Classic ASP ends the name with eight letters of its own.
	const asp = "aspsessionid"
	if len(name) >= len(asp) && len(name) <= len(asp)+8 && strings.EqualFold(name[:len(asp)], asp) {
		return true
	}
	return slices.ContainsFunc(sessionParameters, func(known string) bool {
		return len(known) == len(name) && strings.EqualFold(known, name)
	})
}
