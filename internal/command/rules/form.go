package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/spider"
)

// A formField is one name and value that a form sends.
type formField struct{ name, value string }

// setForm puts a form in the task's body or, for a GET, in its query.
func setForm(task *spider.Task, form []formField, escape func(string) string) {
	pairs := make([]string, len(form))
	for i, field := range form {
		pairs[i] = escape(field.name) + "=" + escape(field.value)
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

// formDefaults returns what a form sends when its first button is pressed.
func formDefaults(form spider.Node) (fields []formField) {
	pressed := false
	for _, control := range form.CSS("input:not([disabled]), select:not([disabled]), textarea:not([disabled]), button:not([disabled])") {
		value := control.Attr("value")
		kind := strings.ToLower(control.Attr("type"))
		switch {
		case kind == "submit" || (kind == "" && control.Tag() == "button"):
			if pressed {
				continue
			}
			pressed = true
		case kind == "checkbox" || kind == "radio":
			if len(control.CSS("[checked]")) == 0 {
				continue
			}
			value = cmp.Or(value, "on")
		case kind == "button" || kind == "reset" || kind == "file" || kind == "image":
			continue
		case control.Tag() == "textarea":
			value = control.Text()
		case control.Tag() == "select":
			if options := slices.Concat(control.CSS("option[selected]"), control.CSS("option")); len(options) > 0 {
				value = optionValue(options[0])
			}
		}
		if name := control.Attr("name"); name != "" {
			fields = append(fields, formField{name, value})
		}
	}
	return fields
}

// optionValue returns an <option>'s value attribute, even an empty one, or else its text.
func optionValue(option spider.Node) string {
	if values := option.CSS("::attr(value)"); len(values) > 0 {
		return values.Text()
	}
	return option.Text()
}
