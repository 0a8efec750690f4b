package fetch

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

const (
	// noReferrer stands for the URL of a page that its policy does not let a request name.
	noReferrer = "no-referrer"
	// maxReferrer is the length beyond which browsers send only the origin.
	maxReferrer = 4096
)

// A disclosure is how much of a page's URL a request tells.
type disclosure int

const (
	nothing disclosure = iota
	originOnly
	wholeURL
)

// referrerPolicies are those of the W3C's Referrer Policy. A downgrade leads from https to http.
var referrerPolicies = map[string]struct{ sameOrigin, crossOrigin, downgrade disclosure }{
	"no-referrer":                {nothing, nothing, nothing},
	"same-origin":                {wholeURL, nothing, nothing},
	"strict-origin":              {originOnly, originOnly, nothing},
	"origin":                     {originOnly, originOnly, originOnly},
	defaultReferrerPolicy:        {wholeURL, originOnly, nothing},
	"origin-when-cross-origin":   {wholeURL, originOnly, originOnly},
	"no-referrer-when-downgrade": {wholeURL, wholeURL, nothing},
	"unsafe-url":                 {wholeURL, wholeURL, wholeURL},
}

const defaultReferrerPolicy = "strict-origin-when-cross-origin"

// legacyReferrerPolicies are the older names that a <meta> may use.
var legacyReferrerPolicies = map[string]string{
	"never": "no-referrer", "always": "unsafe-url", "default": defaultReferrerPolicy, "origin-when-crossorigin": "origin-when-cross-origin",
}

// A Referrer is the page that led to a request. The zero value stands for none.
type Referrer struct {
	// URL is as much of the page's URL as the request may tell.
	URL    string
	Policy string
	// tainted says that a redirect has led to another origin, which makes Origin null.
	tainted bool
}

// ReferrerOf returns the referrer of a task's first request.
func ReferrerOf(task *spider.Task) Referrer {
	referrer := Referrer{URL: task.Referer, Policy: task.ReferrerPolicy}
	if strings.HasPrefix(referrer.URL, "/") {
		referrer.URL = Origin(task.URL) + referrer.URL
	}
	return referrer.toward(task.URL)
}

// ShortReferer returns the Referer to store with a link of a page. It leaves out what
// the policy withholds, and the origin if that is the link's own.
func ShortReferer(pageURL string, link *spider.Task) string {
	told := Referrer{URL: pageURL, Policy: link.ReferrerPolicy}.toward(link.URL).URL
	if origin := Origin(link.URL); Origin(told) == origin {
		return told[len(origin):]
	}
	return told
}

// Origin returns the scheme, host and port of a normalized URL.
func Origin(normalized string) string {
	schemeEnd := strings.Index(normalized, "://")
	if schemeEnd < 0 {
		return ""
	}
	return normalized[:schemeEnd+len("://")+len(spider.Host(normalized))]
}

// toward cuts the referrer down to what a request for target may tell.
func (r Referrer) toward(target string) Referrer {
	origin := Origin(r.URL)
	if origin == "" {
		return r
	}
	policy, known := referrerPolicies[r.Policy]
	if !known {
		policy = referrerPolicies[defaultReferrerPolicy]
	}
	told := policy.crossOrigin
	switch {
	case origin == Origin(target):
		told = policy.sameOrigin
	case strings.HasPrefix(origin, "https:") && !strings.HasPrefix(target, "https:"):
		told = policy.downgrade
	}
	switch {
	case told == nothing:
		r.URL = noReferrer
	case told == originOnly || len(r.URL) > maxReferrer:
		r.URL = origin + "/"
	}
	return r
}

// redirected returns the referrer of the request that follows a redirect.
func (r Referrer) redirected(redirect *Response, target string) Referrer {
	r.Policy = cmp.Or(headerReferrerPolicy(redirect.Header), r.Policy)
	r.tainted = r.tainted || Origin(redirect.URL) != Origin(target)
	return r.toward(target)
}

// addTo sets Referer, and Origin for a method such as POST.
func (r Referrer) addTo(header http.Header, method string, secrets *secret.Set) {
	if r.URL == "" {
		return
	}
	referer := withoutSecrets(r.URL, secrets)
	origin := Origin(referer)
	if origin != "" {
		header["Referer"] = []string{referer}
	}
	if method == "" || method == http.MethodGet || method == http.MethodHead {
		return
	}
	if origin == "" || r.tainted {
		origin = "null"
	}
	header["Origin"] = []string{origin}
}

// setReferer sets a Referer that a task or a rendered page gives.
func setReferer(header http.Header, given string, secrets *secret.Set) {
	referer := withoutSecrets(given, secrets)
	if referer == noReferrer {
		header.Del("Referer")
		return
	}
	header.Set("Referer", referer)
}

// withoutSecrets drops a URL's query, and then its path, until it holds no secret and no placeholder of one.
func withoutSecrets(url string, secrets *secret.Set) string {
	if secrets == nil {
		return url
	}
	withoutQuery, _, _ := strings.Cut(url, "?")
	for _, candidate := range []string{url, withoutQuery, Origin(url) + "/"} {
		// Resolving a link escapes the braces of a placeholder in its path.
		masked := secrets.Mask(candidate)
		if !strings.Contains(masked, "${") && !strings.Contains(masked, "$%7B") {
			return candidate
		}
	}
	return noReferrer
}

// ReferrerPolicy returns the policy that a page sets for its links, or "" for the default one.
func ReferrerPolicy(page *spider.Response) string {
	policy := headerReferrerPolicy(page.Header)
	for content := range metaContents(page.Header, page.Body, metaReferrer) {
		name := strings.ToLower(strings.TrimSpace(content))
		name = cmp.Or(legacyReferrerPolicies[name], name)
		if _, known := referrerPolicies[name]; known {
			policy = name
		}
	}
	if policy == defaultReferrerPolicy {
		return ""
	}
	return policy
}

// headerReferrerPolicy returns the last known policy that a header lists, or "".
func headerReferrerPolicy(header http.Header) (policy string) {
	for _, line := range header["Referrer-Policy"] {
		for name := range strings.SplitSeq(strings.ToLower(line), ",") {
			name = trimBlanks(name)
			if _, known := referrerPolicies[name]; known {
				policy = name
			}
		}
	}
	return policy
}
