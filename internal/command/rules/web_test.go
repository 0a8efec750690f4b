package rules_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestLoginSendsOneButton(t *testing.T) {
	for values, want := range map[string]string{"user = 'me'": "user=me&search=S", "user = 'me', login = 'L'": "user=me&login=L"} {
		site := crawltest.NewSite(t, map[string]string{
			"/login": "<table><form action='javascript:;'><tr><td><input name=user><input type=submit name=search value=S><input type=submit name=login value=L></table>",
		})
		crawltest.New(t, site, "login = { url = 'SITE/login', form = { "+values+" } }\ntasks.urls = ['SITE/p']"+crawltest.Titles).Run()
		testenv.Equal(t, site.Hits()[1].Body, want)
	}
}

func TestAFollowSubmitsAForm(t *testing.T) {
	const page = `<form action="/s?old"><input type=hidden name=t value=1><input name=q><button name=a></button><button name=b formmethod=post>B</button></form>`
	for follow, want := range map[string]string{
		`css = "form", form.q = "{row}"`:       "GET /s?t=1&q=12&a= ",
		`css = "[name=b]"`:                     "POST /s?old t=1&q=&b=",
		`css = "form", method = "POST"`:        "POST /s?old t=1&q=&a=",
		`css = "[name=b]", form.q = "{value}"`: "POST /p/7 q=B",
	} {
		link := try(t, "follow = { "+follow+" }", page).Links[0]
		testenv.Equal(t, link.Method+" "+strings.TrimPrefix(link.URL, "http://shop.example")+" "+link.Body, want)
	}
}

func TestAPagerWhoseViewStateAlwaysDiffersGivesEachPageOnce(t *testing.T) {
	const last = 7
	link := func(to any, label any) string {
		return fmt.Sprintf(`<a href="javascript:__doPostBack('grid','%v')">%v</a>`, to, label)
	}
	window := func(at int, withOwn bool) (links string) {
		for n := max(1, at-2); n <= min(last, at+2); n++ {
			if n != at || withOwn {
				links += link(fmt.Sprint("Page$", n), n)
			}
		}
		return links
	}
	for name, pager := range map[string]func(at int) string{
		"numbers":          func(at int) string { return window(at, false) },
		"with its own":     func(at int) string { return window(at, true) },
		"next never ends":  func(int) string { return link(1, "First") + link("-", "Prev") + link("+", "Next") + link(last, "Last") },
		"numbers and next": func(at int) string { return window(at, false) + link("+", "下一页") },
		"unknown words":    func(int) string { return link("-", "Zurück") + link("+", "Weiter") },
	} {
		t.Run(name, func(t *testing.T) {
			site := crawltest.NewSite(t, nil)
			site.Handle("/", func(w http.ResponseWriter, r *http.Request) {
				state, _, _ := strings.Cut(r.FormValue("__VIEWSTATE"), "/")
				from, _ := strconv.Atoi(state)
				argument := r.FormValue("__EVENTARGUMENT")
				at, err := strconv.Atoi(strings.TrimPrefix(argument, "Page$"))
				if err != nil {
					at = min(last, max(1, from+map[string]int{"+": 1, "-": -1}[argument]))
				}
				if r.FormValue("search") != "" {
					at = 1
				}
				crawltest.Writef(w, `<form method=post><input type=hidden name=__VIEWSTATE value=%d/%d><input type=submit name=search><ul><li>%d</ul>%s</form>`,
					at, len(site.Hits()), at, pager(at))
			})
			c := crawltest.New(t, site, "tasks.urls = ['SITE/']\npages.p = { each = 'li', fields.n = '::text', follow = { css = 'a', from = 'page' } }")
			testenv.Equal(t, c.Run().Counts.Items, last)
			testenv.Equal(t, c.Items()[last-1], `{"n":"7"}`)
		})
	}
}

func TestRulesReadAndSetHeaders(t *testing.T) {
	site := crawltest.NewSite(t, nil)
	total := "2"
	site.Handle("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Total", "of "+total)
		w.Header().Add("Link", `</no>; title="a, <b>; rel=next"; rel=prev`)
		if r.URL.RawQuery == "" {
			w.Header().Add("Link", `</last>; rel=last, </?after=a,b>; REL="nofollow next"`)
		}
		crawltest.Writef(w, `{"token": "t\r\nX-Other: 1"}`)
	})
	c := crawltest.New(t, site, `tasks.urls = ['SITE/']
[spiders.s.pages.p]
expect = { header = 'x-total' }
gone = { header = 'X-Deleted' }
fields.total = { header = 'X-Total', re = '\d+', type = 'int' }
follow = { header = 'Link', carry.token = { json = 'token', from = 'page' }, headers.X-Token = '{token}' }`)
	c.Run()
	second := site.Hits()[1]
	testenv.Equal(t, []string{second.URI, second.Header.Get("X-Token"), second.Header.Get("X-Other")}, []string{"/?after=a,b", "t X-Other: 1", ""})
	testenv.Equal(t, len(c.Failures()), 0) // the last page has no next link
	total = "3"
	c.Run()
	testenv.Equal(t, c.Items(), []string{`{"total":3}`, `{"total":3}`})
}

func TestPaginateFindsOutWherePagesStart(t *testing.T) {
	for name, test := range map[string]struct {
		pages map[string]string
		want  string
	}{
		"from 0":           {map[string]string{"": "<li>a", "1": "<li>b", "2": "<li>c"}, "/ /?page=1 /?page=2 /?page=3"},
		"from 1":           {map[string]string{"": "<li>a", "1": "<li>a", "2": "<li>b", "3": "<li>c"}, "/ /?page=1 /?page=2 /?page=3 /?page=4"},
		"it has shifted":   {map[string]string{"": "<li>a<li>b", "1": "<li>c<li>a<li>b"}, "/ /?page=1 /?page=2"},
		"its links say so": {map[string]string{"": "<li>a</li><a href=?page=2></a>", "2": "<li>b", "3": "<li>c"}, "/ /?page=2 /?page=3 /?page=4"},
	} {
		t.Run(name, func(t *testing.T) {
			site := crawltest.NewSite(t, nil)
			site.Handle("/", func(w http.ResponseWriter, r *http.Request) {
				crawltest.Writef(w, "%s", test.pages[r.FormValue("page")])
			})
			c := crawltest.New(t, site, "tasks.urls = ['SITE/']\npages.p = { each = 'li', fields.n = '::text', paginate.param = 'page' }")
			testenv.Equal(t, c.Run().Counts.Items, 3)
			testenv.Equal(t, strings.Join(site.TakeURIs(), " "), test.want)

			test.pages["2"] = "<title>Down for maintenance</title>"
			c.Run()
			testenv.Contains(t, c.Failures(), "page=2", "looks like an outage")
		})
	}
}
