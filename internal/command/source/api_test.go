package source_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// runAPI crawls an API that has an answer for each query. An answer is a status, or
// a body with an optional Link header after a line break.
func runAPI(t *testing.T, keys string, answers map[string]string) batch.Summary {
	site := crawltest.NewSite(t, nil).Numbered()
	site.Handle("/api", func(w http.ResponseWriter, r *http.Request) {
		body, link, _ := strings.Cut(answers[r.URL.RawQuery], "\n")
		if body == "hang up" {
			panic(http.ErrAbortHandler)
		}
		if status, err := strconv.Atoi(body); err == nil {
			w.WriteHeader(status)
		}
		w.Header().Set("Link", link)
		crawltest.Writef(w, "%s", body)
	})
	return crawltest.New(t, site, "give_up_after = '1ms'\ntasks = { url = 'SITE/p/{id}', api = { "+keys+" } }"+crawltest.Titles).Run()
}

func TestLinkHeadersAreFollowed(t *testing.T) {
	summary := runAPI(t, "url = 'SITE/api'", map[string]string{
		"":      "[1]\n" + `<?z>; title="a, b; rel=next"; rel=last, <?c=a,b>; REL="prefetch Next"`,
		"c=a,b": "[]\n</api?d>;rel=next",
		"d":     "[]\n</api?e>;rel=next",
		"e":     "[2, 3]\n<?d>; rel=prev",
	})
	testenv.Equal(t, summary.State, batch.Done)
	testenv.Equal(t, summary.Counts.Tasks, 3)
}

func TestPagesCountFromZeroOrOne(t *testing.T) {
	for zero, want := range map[string]int64{
		`[{"id": 7}]`: 3, `[]`: 2, `[{"id": 1, "at": 5}]`: 2, `[{"id": 2}]`: 2, `{"error": "no"}`: 2, "400": 2, "404": 2, "500": 2,
	} {
		t.Run(zero, func(t *testing.T) {
			t.Parallel()
			summary := runAPI(t, "url = 'SITE/api?{page}'", map[string]string{"0": zero, "1": `[{"id": 1, "at": 4}]`, "2": `[{"id": 2}]`, "3": `[]`})
			testenv.Equal(t, summary.State, batch.Done)
			testenv.Equal(t, summary.Counts.Tasks, want)
		})
	}
	testenv.Equal(t, runAPI(t, "url = 'SITE/api?{page}'", map[string]string{"0": "[1]", "1": "[]"}).Counts.Tasks, 1)
	testenv.Equal(t, runAPI(t, "url = 'SITE/api?{page}', first_page = 1", map[string]string{"0": "[1]", "1": "[2]", "2": "[]"}).Counts.Tasks, 1)
}

func TestAMistypedNextIsToldFromAnOnlyPage(t *testing.T) {
	for _, test := range []struct{ next, members, sign string }{
		{"nxet", `"next": null`, `"next"`},
		{"next", `"meta": {"nextCursor": "a"}`, `"meta.nextCursor"`},
		{"paging.nxt", `"paging": {"after": "a"}`, `"paging.after"`},
		{"onward", `"has_more": true`, `"has_more"`},
		{"onward", `"total": 2`, `"total"`},
		{"next", `"status": "ok", "total": 1`, ""},
		{"next", `"cursor": "a", "has_more": false`, ""},
		{"paging.next", `"paging": {"cursors": {"after": "a"}}`, ""},
		{"links.next.href", `"links": {"self": {"href": "/api"}, "next": null}`, ""},
	} {
		summary := runAPI(t, "url = 'SITE/api', each = 'data', next = '"+test.next+"'", map[string]string{"": `{"data": [1], ` + test.members + `}`})
		if test.sign == "" {
			testenv.Equal(t, summary.State, batch.Done)
		} else {
			testenv.Contains(t, summary.Reason, "nothing at next", test.sign)
		}
	}
}

func TestTokensInANextURLStayOutOfErrors(t *testing.T) {
	for _, test := range []struct{ next, answer string }{
		{"?t=hush", "403"}, {"?t=hush", "hang up"}, {"?t=hush", `{"self": "/api?t=hush", "cursor": "hush"}`}, {"/hush/2", ""}, {"ftp://a/?t=hush", ""},
	} {
		answers := map[string]string{"": `{"data": [1], "next": "` + test.next + `"}`, "t=hush": test.answer}
		summary := runAPI(t, "url = 'SITE/api', each = 'data', next = 'next'", answers)
		if summary.State != batch.Stopped || strings.Contains(summary.Reason, "hush") {
			t.Errorf("%v: %s: %s", test, summary.State, summary.Reason)
		}
	}
}
