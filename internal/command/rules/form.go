package rules

import (
	"strings"

	"github.com/recrawl/recrawl/spider"
)

// setForm puts a form in the task's body or, for a GET, in its query.
func setForm(task *spider.Task, form []spider.FormValue, escape func(string) string) {
	pairs := make([]string, len(form))
	for i, field := range form {
		pairs[i] = escape(field.Name) + "=" + escape(field.Value)
	}
	encoded := strings.Join(pairs, "&")
	if task.Method == "GET" {
		task.URL = addQuery(task.URL, encoded)
		return
	}
	task.Body = encoded
	task.Header = map[string]string{"Content-Type": formType}
}

func addQuery(url, query string) string {
	url, _, _ = strings.Cut(url, "#")
	if strings.Contains(url, "?") {
		return strings.TrimRight(url, "&") + "&" + query
	}
	return url + "?" + query
}
