package spider

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

var (
	toCRLF         = strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n")
	escapePartName = strings.NewReplacer("\r", "%0D", "\n", "%0A", `"`, "%22")
)

// encodeForm returns a body and its content type. An unknown enctype is the default one.
func encodeForm(entries []formEntry, enctype string, charset encoding.Encoding) (body, contentType string) {
	switch strings.ToLower(enctype) {
	case "multipart/form-data":
		return encodeMultipart(entries, charset)
	case "text/plain":
		var text strings.Builder
		for _, entry := range entries {
			text.WriteString(formBytes(entry.Name, charset) + "=" + formBytes(entry.Value, charset) + "\r\n")
		}
		return text.String(), "text/plain"
	default:
		return encodeURLEncoded(entries, charset), "application/x-www-form-urlencoded"
	}
}

// encodeURLEncoded differs from browsers in escaping * and not ~. Servers read both alike,
// and secrets are masked by this spelling.
func encodeURLEncoded(entries []formEntry, charset encoding.Encoding) string {
	pairs := make([]string, len(entries))
	for i, entry := range entries {
		pairs[i] = url.QueryEscape(formBytes(entry.Name, charset)) + "=" + url.QueryEscape(formBytes(entry.Value, charset))
	}
	return strings.Join(pairs, "&")
}

// encodeMultipart takes its boundary from a hash of the entries. So the same form
// makes the same task, and no value can hold the boundary.
func encodeMultipart(entries []formEntry, charset encoding.Encoding) (body, contentType string) {
	sum := sha256.Sum256([]byte(encodeURLEncoded(entries, charset)))
	boundary := fmt.Sprintf("----recrawl%x", sum[:16])
	var parts strings.Builder
	for _, entry := range entries {
		name := escapePartName.Replace(formBytes(entry.Name, charset))
		fmt.Fprintf(&parts, "--%s\r\nContent-Disposition: form-data; name=\"%s\"", boundary, name)
		if entry.isFile {
			parts.WriteString("; filename=\"\"\r\nContent-Type: application/octet-stream")
		}
		fmt.Fprintf(&parts, "\r\n\r\n%s\r\n", formBytes(entry.Value, charset))
	}
	fmt.Fprintf(&parts, "--%s--\r\n", boundary)
	return parts.String(), "multipart/form-data; boundary=" + boundary
}

// formBytes returns a text in an encoding, with CRLF for each line break.
func formBytes(text string, charset encoding.Encoding) string {
	encoded, _ := url.QueryUnescape(FormEscape(toCRLF.Replace(text), charset)) // it has just been escaped
	return encoded
}

// charsetName spells an encoding as browsers do for _charset_.
func charsetName(charset encoding.Encoding) string {
	name, _ := htmlindex.Name(charset) // it came from that index
	switch {
	case name == "shift_jis":
		return "Shift_JIS"
	case name == "big5":
		return "Big5"
	case name == "gb18030" || strings.HasPrefix(name, "windows-") || strings.Contains(name, "mac"):
		return name
	default:
		return strings.ToUpper(name)
	}
}
