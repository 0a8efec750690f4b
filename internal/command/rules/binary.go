package rules

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/spider"
)

// readsPage reports whether the rule selects anything in a page's body.
func (rule *rule) readsPage() bool {
	isSelector := func(f *field) bool { return !f.query.isTemplate() && f.query.header == "" }
	return rule.each != nil || len(rule.allFollows()) > 0 || slices.ContainsFunc(rule.fields, isSelector)
}

// isBinary goes by the content, since servers label attachments and pages alike at will.
func isBinary(page *spider.Response) bool {
	kind := http.DetectContentType(page.Body)
	if kind == "application/octet-stream" {
		// A stray control character is enough for that, so the label must agree.
		label := page.Header.Get("Content-Type")
		return label != "" && !strings.HasPrefix(label, "text/") && !strings.Contains(label, "json") && !strings.Contains(label, "xml") ||
			strings.HasPrefix(string(page.Body[:min(len(page.Body), 4)]), "\xD0\xCF\x11\xE0") // an old Office file
	}
	// Text may start with the two letters that mark a bitmap.
	return !strings.HasPrefix(kind, "text/") && kind != "image/bmp" && kind != "application/x-gzip"
}

// notAPage is the result of a link that leads to a file. An item that the page was to complete is stored as it is.
func notAPage(page *spider.Response) (result spider.Result) {
	if page.Task.Partial != nil {
		result.Items = []spider.Item{*page.Task.Partial}
	}
	detail := fmt.Sprintf(`it is %s, and gives no item; a field with type = "file" downloads it`, http.DetectContentType(page.Body))
	result.Notes = []spider.Note{{Field: "page", Problem: "not a page", Detail: detail}}
	return result
}
