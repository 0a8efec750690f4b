// Package assets has what the dashboard and the HTML report share: a style sheet,
// scripts and template functions. chart.min.js is Chart.js 4.6.4, under the MIT
// licence beside it.
package assets

import (
	"embed"
	"encoding/json"
	"html/template"
	"time"

	"github.com/dustin/go-humanize"
)

// Files holds the folder "files".
//
//go:embed files
var Files embed.FS

// Text returns one of the files.
func Text(name string) string {
	content, err := Files.ReadFile("files/" + name)
	if err != nil {
		panic(err)
	}
	return string(content)
}

// A Chart is stacked bars, which the template "chart" shows.
type Chart struct {
	Title  string   `json:"title"`
	Labels []string `json:"labels"`
	Series []Series `json:"datasets"`
}

// A Series has one value for each label of its chart.
type Series struct {
	Label string  `json:"label"`
	Data  []int64 `json:"data"`
}

// Templates returns a new set with the shared functions and "chart".
func Templates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"comma": humanize.Comma,
		"bytes": func(count int64) string { return humanize.IBytes(uint64(count)) },
		"signed": func(change *int64) string {
			if change == nil {
				return ""
			}
			return map[bool]string{true: "+"}[*change > 0] + humanize.Comma(*change)
		},
		"seconds": func(seconds float64) string {
			if seconds < 60 {
				return humanize.FtoaWithDigits(seconds, 3) + "s"
			}
			return (time.Duration(seconds) * time.Second).String()
		},
		"json": func(value any) (string, error) {
			text, err := json.Marshal(value)
			return string(text), err
		},
	}).Parse(`{{define "chart"}}<h2>{{.Title}}</h2>` +
		`<div class="chart"><canvas role="img" aria-label="{{.Title}}" data-chart="{{json .}}"></canvas></div>{{end}}`))
}
