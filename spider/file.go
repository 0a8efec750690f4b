package spider

import (
	"strings"

	"github.com/tidwall/gjson"
)

// fileMark starts the object that stands for a file until it has been downloaded.
const fileMark = `{"$file":`

// File returns a value for an item's field, at any depth, that asks for the file at a URL. Before the item
// is stored, the value becomes {url, name, path, sha256, size}.
func File(url string) RawJSON { return RawJSON(append(AppendJSON([]byte(fileMark), url), '}')) }

// ReplaceFiles returns fields in which each File is what replace gives for its URL.
func ReplaceFiles(fields Fields, replace func(url string) Fields) Fields {
	rest := string(fields)
	if !strings.Contains(rest, fileMark) {
		return fields
	}
	var replaced strings.Builder
	for {
		// Within a JSON string the mark's quotes would be escaped.
		before, after, found := strings.Cut(rest, fileMark)
		replaced.WriteString(before)
		if !found {
			return Fields(replaced.String())
		}
		url := gjson.Parse(after)
		var isFile bool
		rest, isFile = strings.CutPrefix(after, url.Raw+"}")
		if isFile && url.Type == gjson.String {
			replaced.WriteString(replace(url.Str).JSON())
		} else {
			replaced.WriteString(fileMark)
			rest = after
		}
	}
}
