package template_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func TestVarsAndDaysComeAfterTheFields(t *testing.T) {
	// There the clocks skip the midnight that starts 5 September 2027.
	zone, err := time.LoadLocation("America/Santiago")
	testenv.Check(t, err)
	scope := template.Scope{Vars: spider.NewFields("q", "a&b", "id", 1, "host", "var.example"), Zone: zone}
	ctx := template.WithOpened(t.Context(), time.Date(2027, time.September, 7, 1, 0, 0, 0, time.UTC))
	lookup := template.In("http://page.example/", spider.NewFields("id", 2)).During(ctx)
	for source, want := range map[string]string{
		"http://{host}/{id}?q={q}":                  "http://var.example/2?q=a%26b",
		"/{today}/{yesterday}":                      "/2027-09-06/2027-09-05",
		"/{yesterday:%Y/%m/%d}?at={today:%d %H:%M}": "/2027/09/05?at=06+00%3A00",
		"/{{today}}?q={today: 1}":                   "/{today}?q={today: 1}",
	} {
		got, err := template.Parse(source).Within(scope).URL(lookup, nil)
		testenv.Check(t, err)
		testenv.Equal(t, got, want)
	}
	testenv.Equal(t, scope.FillVars(`{"a":{id}} {{id}} {other} {today}`), `{"a":1} {{id}} {other} {today}`)
	testenv.Contains(t, template.CheckLayout("today:%Y%J"), "strftime")
}
