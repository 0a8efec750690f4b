package kept

import (
	"bytes"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

// withheldHeaders are never kept.
var withheldHeaders = []string{
	"Set-Cookie", "Set-Cookie2", "Cookie", "Authorization", "Proxy-Authorization", "Authentication-Info", "Proxy-Authentication-Info",
}

// cookieMark is written, as often as it fits, over a cookie's value that a page repeats. No URL
// or form escapes it.
const cookieMark = "xCOOKIEx"

// minCookie is the length from which a cookie's value is sought in a page, whatever its name.
const minCookie = 20

// A concealer takes secrets and cookies out of a record. Reading puts the secrets back.
type concealer struct {
	secrets *secret.Sealer
	cookies [][]byte
}

func newConcealer(secrets *secret.Sealer, cookies []*http.Cookie) *concealer {
	c := &concealer{secrets: secrets}
	for _, cookie := range cookies {
		if len(cookie.Value) >= minCookie || len(cookie.Value) >= len(cookieMark) && namesSession(cookie.Name) {
			c.cookies = append(c.cookies, []byte(cookie.Value))
		}
	}
	return c
}

func namesSession(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, "sid") || strings.Contains(name, "sess") || secret.Sensitive(name)
}

func (c *concealer) isIdle() bool { return c.secrets == nil && len(c.cookies) == 0 }

func (c *concealer) isIn(data []byte) bool {
	return c.secrets.Finds(data) || slices.ContainsFunc(c.cookies, func(value []byte) bool { return bytes.Contains(data, value) })
}

// withoutCookies returns data of the same length.
func (c *concealer) withoutCookies(data []byte) []byte {
	for _, value := range c.cookies {
		data = bytes.ReplaceAll(data, value, bytes.Repeat([]byte(cookieMark), len(value))[:len(value)])
	}
	return data
}

// sealBody returns what to store for a decompressed body, and says so in the description.
func (c *concealer) sealBody(d *description, plain []byte) []byte {
	plain = c.withoutCookies(plain)
	d.Codings = nil
	d.Unsealed = xxh3.Hash(plain) | 1
	return s2.Encode(nil, c.secrets.Seal(plain)) //nolint:staticcheck // its successor takes no block above 8 MiB
}

// unsealBody undoes sealBody. It reports false if a secret has changed since.
func unsealBody(d *description, sealed []byte, secrets *secret.Sealer) ([]byte, bool) {
	unpacked, err := s2.Decode(nil, sealed)
	plain := secrets.Unseal(unpacked)
	return plain, err == nil && xxh3.Hash(plain)|1 == d.Unsealed
}

// withoutCredentials returns the visit without the headers that must not be kept.
func withoutCredentials(visit Visit) Visit {
	visit.Task.Referer = ""
	visit.Task.Header = maps.Clone(visit.Task.Header)
	maps.DeleteFunc(visit.Task.Header, func(name, _ string) bool { return !strings.EqualFold(name, "Content-Type") })
	for _, name := range withheldHeaders {
		if visit.Header[name] != nil {
			visit.Header = maps.Clone(visit.Header)
			delete(visit.Header, name)
		}
	}
	return visit
}

// LacksCookie reports whether the result of a kept page has a place where a cookie's value
// stood. Only the site can then give the true result.
func LacksCookie(result *spider.Result) bool {
	inItem := func(item spider.Item) bool { return strings.Contains(string(item.Fields), cookieMark) }
	inLink := func(link spider.Task) bool {
		texts := []string{spider.WithoutSessionID(link.URL), spider.FormWithoutSessionID(link.Body), string(link.Fields)}
		texts = slices.AppendSeq(texts, maps.Values(link.Header))
		hasMark := slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, cookieMark) })
		return hasMark || link.Partial != nil && inItem(*link.Partial)
	}
	return slices.ContainsFunc(result.Items, inItem) || slices.ContainsFunc(result.Tasks, inLink)
}
