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

// A Chart is stacked bars or a line, which the template "chart" shows.
type Chart struct {
	Title  string   `json:"title"`
	IsLine bool     `json:"isLine,omitempty"`
	Labels []string `json:"labels"`
	Series []Series `json:"datasets"`
}

// A Series has one value for each label of its chart.
type Series struct {
	Label string    `json:"label"`
	Data  []float64 `json:"data"`
}

const chartTemplate = `{{define "chart"}}<h2>{{.Title}}</h2>` +
	`<div class="chart"><canvas role="img" aria-label="{{.Title}}" data-chart="{{json .}}"></canvas></div>{{end}}`

// Templates returns a new set with the shared functions and "chart".
func Templates() *template.Template {
	functions := template.FuncMap{
		"comma":   humanize.Comma,
		"bytes":   formatBytes,
		"signed":  formatChange,
		"seconds": formatSeconds,
		"json":    formatJSON,
	}
	return template.Must(template.New("").Funcs(functions).Parse(chartTemplate))
}

func formatBytes(count int64) string { return humanize.IBytes(uint64(count)) }

// formatChange puts a plus before a rise, and shows nothing for a change that is not known.
func formatChange(change *int64) string {
	switch {
	case change == nil:
		return ""
	case *change > 0:
		return "+" + humanize.Comma(*change)
	default:
		return humanize.Comma(*change)
	}
}

// formatSeconds shows fractions of a second only below a minute.
func formatSeconds(seconds float64) string {
	if seconds < time.Minute.Seconds() {
		return humanize.FtoaWithDigits(seconds, 3) + "s"
	}
	return (time.Duration(seconds) * time.Second).String()
}

func formatJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}
