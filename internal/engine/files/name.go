package files

import (
	"cmp"
	"mime"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/simplifiedchinese"
)

// Servers write Content-Disposition too loosely for mime.ParseMediaType: with spaces, raw GBK, or no type.
var (
	extendedName = regexp.MustCompile(`(?i)filename\*\s*=\s*"?([\w-]*)'[\w-]*'([^;"]+)`)
	plainName    = regexp.MustCompile(`(?i)filename\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;]*))`)
)

// usualExtensions are for the types that have several.
var usualExtensions = map[string]string{
	"image/jpeg": ".jpg", "text/plain": ".txt", "text/html": ".html", "application/msword": ".doc", "application/zip": ".zip",
	"application/vnd.ms-excel": ".xls", "application/octet-stream": "",
}

// Name returns the name under which a browser would save an answer from a URL.
func Name(header http.Header, address string) string {
	name := declaredName(asUTF8(header.Get("Content-Disposition")))
	isDeclared := name != ""
	if !isDeclared {
		address, _, _ = strings.Cut(address, "?")
		name = unescape(address[strings.LastIndexByte(address, '/')+1:])
	}
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || strings.ContainsRune(`/\:*?"<>|`, r) {
			return '_'
		}
		return r
	}, name)
	name = cmp.Or(strings.Trim(name, " ._"), "download")
	kind, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	extension, isUsual := usualExtensions[kind]
	if known, _ := mime.ExtensionsByType(kind); !isUsual && len(known) > 0 {
		extension = known[0]
	}
	own := path.Ext(name)
	if isScript := scriptExtension.MatchString(own); own == "" || (isScript && !isDeclared && extension != "") {
		name = strings.TrimSuffix(name, own) + extension
	}
	return name
}

var scriptExtension = regexp.MustCompile(`(?i)^\.(php|jsp|aspx?|ashx|do|action|cgi)$`)

func declaredName(disposition string) string {
	if match := extendedName.FindStringSubmatch(disposition); match != nil {
		raw, err := url.PathUnescape(strings.TrimSpace(match[2]))
		if encoding, _ := charset.Lookup(match[1]); err == nil && encoding != nil {
			name, _ := encoding.NewDecoder().String(raw) // What it cannot read becomes U+FFFD.
			return name
		}
	}
	match := plainName.FindStringSubmatch(disposition)
	if match == nil {
		return ""
	}
	name := strings.ReplaceAll(match[1], `\"`, `"`) + strings.TrimSpace(match[2])
	words := mime.WordDecoder{CharsetReader: charset.NewReaderLabel}
	if decoded, err := words.DecodeHeader(name); err == nil {
		name = decoded
	}
	return unescape(name)
}

func unescape(text string) string {
	if raw, err := url.PathUnescape(text); err == nil {
		return asUTF8(raw)
	}
	return text
}

// asUTF8 reads what is not UTF-8 as GBK, as a Chinese browser does, or failing that as Latin-1.
func asUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	if decoded, err := simplifiedchinese.GB18030.NewDecoder().String(text); err == nil && !strings.ContainsRune(decoded, utf8.RuneError) {
		return decoded
	}
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}
