package fetch

import (
	"net/http"
	"net/url"
	"strings"
)

// UserAgent is sent unless a header replaces it.
const UserAgent = "Mozilla/5.0 (compatible; recrawl/1)"

var (
	defaultUserAgent = []string{UserAgent}
	defaultAccept    = []string{"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"}
	defaultEncodings = []string{"gzip, deflate, br, zstd"}
)

// harmless headers describe the client and can hold no credential.
func harmless(name string) bool {
	name = http.CanonicalHeaderKey(name)
	switch name {
	case "User-Agent", "Accept", "Accept-Language", "Accept-Encoding", "Content-Type":
		return true
	}
	return strings.HasPrefix(name, "Sec-")
}

func (c *Client) header(request *Request, address *url.URL) http.Header {
	header := http.Header{"User-Agent": defaultUserAgent, "Accept": defaultAccept, "Accept-Encoding": defaultEncodings}
	if request.Edit != nil {
		header = header.Clone()
	}
	if request.Sink != nil {
		header.Set("Accept", "*/*")
		header.Set("Accept-Encoding", "identity")
	}
	request.Referrer.addTo(header, request.Method, c.options.Secrets)
	for name, value := range c.options.Headers {
		if request.Trust&TrustSecrets != 0 || harmless(name) {
			header.Set(name, value)
		}
	}
	hostHeaders, _ := ForHost(c.options.HostHeaders, address.Host)
	for name, value := range hostHeaders {
		if request.Trust&downgraded == 0 || harmless(name) {
			header.Set(name, value)
		}
	}
	for name, value := range request.Header {
		if strings.EqualFold(name, "Referer") {
			setReferer(header, value, c.options.Secrets)
			continue
		}
		if request.Trust&TrustSecrets != 0 {
			value = c.options.Secrets.Reveal(value)
		}
		switch configured := header.Get(name); {
		case configured != "" && name == "Content-Type": // more exact than what `form` or `body` implies
		case configured != "" && name == "Cookie":
			header.Set(name, configured+"; "+value)
		default:
			header.Set(name, value)
		}
	}
	if request.IfNoneMatch != "" {
		header.Set("If-None-Match", request.IfNoneMatch)
	}
	if request.IfModifiedSince != "" {
		header.Set("If-Modified-Since", request.IfModifiedSince)
	}
	if cookies := c.jarFor(request).Cookies(cookieURL(address)); len(cookies) > 0 {
		header.Set("Cookie", mergeCookies(header.Get("Cookie"), cookies))
	}
	return header
}
