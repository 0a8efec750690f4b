package rules_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

const product = `<title>Shop</title><article data-sku=7><h1>Tea <b>pot</b></h1><p class=price>¥1,299.00</p><p class=eu>12,50 €</p><p class=left>only 3 left</p>
<time>2027年1月2日</time><a href=/more#top>more</a><img src=a.png><i></i><table><tr><th>S<td>1<tr><th>M<td>none</table></article>
<script id=ld>{"offers": {"id": 9007199254740993, "note": "ships in 2 days", "new": false}}</script><script>var state = {"n": [1, 2]};</script>`

// try parses a page by one page rule, without fetching anything.
func try(t *testing.T, rule, page string) engine.Trial {
	c := crawltest.New(t, crawltest.NewSite(t, nil), "tasks.urls = ['SITE']\n[spiders.s.pages.p]\n"+rule)
	task := spider.Task{URL: "http://shop.example/p/7", Page: "p", Fields: spider.NewFields("row", 12)}
	trial, err := engine.Try(t.Context(), "s", c.Job, task, []byte(page))
	testenv.Check(t, err)
	return trial
}

func TestFields(t *testing.T) {
	for field, want := range map[string]string{
		`"::attr(data-sku)"`:                                                  `"7"`,
		`"h1"`:                                                                `"Tea pot"`,
		`{ xpath = "h1/text()" }`:                                             `"Tea"`,
		`{ css = "title", from = "page" }`:                                    `"Shop"`,
		`{ css = ".price", type = "number" }`:                                 `1299.00`,
		`{ css = ".eu", type = "number", decimal = "," }`:                     `12.50`,
		`{ css = ".left", re = '(\d+) left', type = "int" }`:                  `3`,
		`{ css = "time", type = "time" }`:                                     `"2027-01-02T00:00:00+08:00"`,
		`{ css = "a", type = "url" }`:                                         `"http://shop.example/more#top"`,
		`{ css = "img", type = "url" }`:                                       `"http://shop.example/p/a.png"`,
		`{ css = "i", type = "bool" }`:                                        `true`,
		`{ css = ".sold-out", type = "bool" }`:                                `false`,
		`{ css = ".none", default = [0] }`:                                    `[0]`,
		`{ css = ".none", all = true }`:                                       `[]`,
		`{ css = "td", all = true, type = "int" }`:                            `[1,null]`,
		`{ value = "{row}" }`:                                                 `12`,
		`{ value = "{host}/{row}" }`:                                          `"shop.example/12"`,
		`{ value = "{url}", re = '\d+$', type = "int" }`:                      `7`,
		`{ re = 'data-sku=(\d)', from = "page" }`:                             `"7"`,
		`{ css = "#ld", json = "offers.id", from = "page" }`:                  `9007199254740993`,
		`{ css = "#ld", json = "offers.new", type = "bool", from = "page" }`:  `false`,
		`{ css = "#ld", json = "offers.note", re = '\d', from = "page" }`:     `"2"`,
		`{ css = "script", re = 'state = (.*);', json = "n", from = "page" }`: `[1,2]`,
		`{ each = "tr", fields = { size = "th", n = { css = "td", type = "int", required = true } } }`: `[{"size":"S","n":1}]`,
	} {
		t.Run(field, func(t *testing.T) {
			testenv.Equal(t, try(t, "each = 'article'\nfields.f = "+field, product).Items[0].Fields.Get("f").Raw, want)
		})
	}
}

func TestAnEmptyFieldSaysWhy(t *testing.T) {
	for field, want := range map[string]string{
		`".none"`:                      "css '.none' matched nothing",
		`"i"`:                          "matched, but has no text",
		`"title"`:                      `from = "page"`,
		`{ xpath = ".//table/tr/td" }`: "<tbody>",
		`{ css = ".eu", type = "number", decimal = "." }`: `"12,50 €" cannot be read as type number: its separators do not fit decimal = "."`,
		`{ css = "h1", re = '\d' }`:                       `css 'h1' found "Tea pot", but re '\d' matched nothing in it`,
		`{ value = "{nope}" }`:                            "{nope} has no value",
	} {
		trial := try(t, "each = 'article'\nfields.f = "+field, product)
		testenv.Equal(t, spider.Blank(trial.Items[0].Fields.Get("f")), true)
		testenv.Contains(t, trial.Notes[0].Detail, want)
	}
	testenv.Contains(t, try(t, "fields.f = 'name'", `{"name": 1}`).Notes[0].Detail, "the page is JSON")
}

func TestFollows(t *testing.T) {
	const list = `<li><a href=/a?id=1 title=T>A</a><li><a href="/b 2">B</a><li><a>none</a></li><b data-cursor="x&y"></b>`
	for follow, want := range map[string]string{
		`{ css = "a", match = 'id=' }`:                                                     `GET /a?id=1  {"row":12}`,
		`{ css = "a[title]::attr(href)", carry = { t = "::attr(title)" } }`:                `GET /a?id=1  {"row":12,"t":"T"}`,
		`{ css = "a[title]::text", url = "/find/{value}?r={row}" }`:                        `GET /find/A?r=12  {"row":12}`,
		`{ css = "b::attr(data-cursor)", form = { after = "{value}", n = 2 } }`:            `POST /p/7 after=x%26y&n=2 {"row":12}`,
		`{ url = "/api", method = "put", body = { id = "{row}", in = ["{row}!", true] } }`: `PUT /api {"id":12,"in":["12!",true]} {"row":12}`,
		`{ url = "/api", method = "GET", form = { q = "书" } }`:                             `GET /api?q=%E4%B9%A6  {"row":12}`,
	} {
		var got []string
		for _, link := range try(t, "follow = "+follow, list).Links {
			got = append(got, fmt.Sprint(link.Method, " ", strings.TrimPrefix(link.URL, "http://shop.example"), " ", link.Body, " ", link.Fields))
		}
		testenv.Equal(t, got, []string{want})
	}
}

func TestWhatCouldBeMisreadIsNot(t *testing.T) {
	for rule, test := range map[string]struct{ page, want string }{
		"fields.f = { css = 'p', type = 'number', all = true }":    {"<p>¥199<sup>99</sup><p>199.<sup>99</sup><p><small>¥</small>5", "[null,199.99,5]"},
		"fields.f = { json = '@this', type = 'bool', all = true }": {`[0, 1, "false", "no idea", [], null]`, "[false,true,false,true,false,false]"},
		"fields.f = { css = 'p', all = true }":                     {"<meta charset=utf-8><p>\xd6\xd0\xce\xc4<p>cut\xe4", "[null,\"cut\uFFFD\"]"},
		"gone.json = 'deleted'\nfields.f.json = 'deleted'":         {`{"deleted": 0}`, "0"},
	} {
		testenv.Equal(t, try(t, rule, test.page).Items[0].Fields.Get("f").Raw, test.want)
	}
	card := try(t, "follow = { css = 'a', carry.name = '::text' }", "<a href=/1><img></a><a href=/1>Tea</a>")
	testenv.Equal(t, []any{card.Links[0].Fields.Text("name"), len(card.Notes)}, []any{"Tea", 0})
}

func TestAnErrorOrALoginPageIsNeverTakenForData(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/api": `{"code": 429}`, "/passport/login": "<h1>请登录</h1>"})
	site.Handle("/p", http.RedirectHandler("/passport/login", http.StatusFound).ServeHTTP)
	c := crawltest.New(t, site, "tasks.urls = ['SITE/api', 'SITE/p']\npages.p = { each.json = 'data', fields.id.json = 'id', paginate.param = 'page' }")
	c.Run()
	testenv.Contains(t, c.Failures(), "SITE/api: unexpected page: there is no list at json 'data'", "SITE/p: unexpected page: it redirects to SITE/passport/login")
}

func TestACaptchaDoesNotEndAList(t *testing.T) {
	site := crawltest.NewSite(t, nil)
	pages := map[string]string{"1": "<li>1", "2": "<li>2", "3": "<nav>" + strings.Repeat("分类 ", 200) + "</nav><label>验证码</label>"}
	site.Handle("/", func(w http.ResponseWriter, r *http.Request) { crawltest.Writef(w, "%s", pages[r.FormValue("page")]) })
	c := crawltest.New(t, site, "tasks.urls = ['SITE/?page=1']\npages.p = { each = 'li', fields.n = '::text', paginate.param = 'page' }")
	testenv.Equal(t, c.Run().Counts.Done, 3)
	pages["2"] = "<h1>请输入验证码</h1>"
	summary := c.Run()
	testenv.Equal(t, []int64{summary.Unknown, summary.Removed}, []int64{1, 0})
	testenv.Contains(t, c.Failures(), "请输入验证码", "looks like a captcha")
}

func TestAMergedItemIsStoredThoughItsLinkIsAbsentGoneOrElsewhere(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{
		"/": "<li>1<a href=/shared></a><li>2<a href=/shared></a><li>3<li>4<a href=/gone></a><li>5<a href=http://elsewhere.invalid/></a><li>6<a href=/bad></a>", "/shared": "<h1>Li</h1>",
	})
	site.Fail("/bad", http.StatusForbidden)
	c := crawltest.New(t, site, `tasks = { urls = ['SITE/'], page = 'list' }
pages.list = { each = 'li', fields.n = '::text', follow = { css = 'a', page = 'author', merge = true } }
pages.author.fields.author = 'h1'`)
	c.Run()
	testenv.Equal(t, c.Items(), []string{`{"n":"1","author":"Li"}`, `{"n":"2","author":"Li"}`, `{"n":"3","author":null}`, `{"n":"4","author":null}`, `{"n":"5","author":null}`})
}

func TestRulesWithTheirOwnKeysAreKindsOfTheirOwn(t *testing.T) {
	c := crawltest.New(t, crawltest.NewSite(t, map[string]string{"/": "<h1>1</h1><a href=/b></a>", "/b": "<h1>1</h1>"}), `tasks = { urls = ['SITE/'], page = 'a' }
pages.a = { key = ['id'], fields.id = 'h1', follow = { css = 'a', page = 'b' } }
pages.b = { key = ['id'], fields.id = 'h1' }`)
	testenv.Equal(t, c.Run().Counts.Items, 2)
}

func TestPaginateEndsAtAnEmptyOrRepeatedPage(t *testing.T) {
	for name, test := range map[string]struct{ request, pastTheEnd, last string }{
		"query, empty":    {"urls = ['SITE/?a=%7E&page=1&z']", "", "/?a=%7E&page=4&z"},
		"absent, repeats": {"urls = ['SITE/']", "<li>3", "/?page=3"},
		"form, wraps":     {"urls = ['SITE/'], form = { q = 'x', page = 1 }", "<li>1", "/q=x&page=4"},
		"JSON number":     {"urls = ['SITE/'], body = { page = 1, q = 'x' }", "", `/{"page":4,"q":"x"}`},
		"JSON string":     {"urls = ['SITE/'], body = { page = '1' }", "", `/{"page":"4"}`},
	} {
		t.Run(name, func(t *testing.T) {
			site := crawltest.NewSite(t, nil)
			site.Handle("/", func(w http.ResponseWriter, _ *http.Request) {
				pages := []string{"<li>1", "<li>2", "<li>3", test.pastTheEnd}
				crawltest.Writef(w, "%s", pages[len(site.Hits())-1])
			})
			c := crawltest.New(t, site, "tasks = { "+test.request+" }\npages.p = { each = 'li', fields = { n = '::text', at.value = '{url}' }, paginate.param = 'page' }")
			counts := c.Run().Counts
			testenv.Equal(t, []int64{counts.Done, counts.Items}, []int64{4, 3})
			testenv.Equal(t, site.Hits()[3].URI+site.Hits()[3].Body, test.last)
		})
	}
}

func TestExpectRetriesAndGoneCountsAsA404(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/p/1": `{"code": 0, "n": 1}`, "/p/2": `{"code": 404}`, "/p/3": `{"code": 429}`, "/p/4": "<h1>Banned</h1>"})
	c := crawltest.New(t, site, `tasks.urls = ['SITE/p/{1..4}']
pages.p = { expect = { json = 'code', equals = 0 }, gone = { json = 'code', equals = [404, 410] }, fields.n.json = 'n' }`)
	counts := c.Run().Counts
	testenv.Equal(t, []int64{counts.Items, counts.Gone, int64(len(site.Hits()))}, []int64{1, 1, 10})
	testenv.Equal(t, c.Failures(), []string{
		`SITE/p/3: unexpected page: expect: json 'code' is "429", not "0"`,
		`SITE/p/4: unexpected page: expect: the page is not JSON: it starts with "<h1>Banned</h1>"`,
	})
}

func TestLoginIsRenewedOnceWhenItsSessionExpires(t *testing.T) {
	site := crawltest.NewSite(t, map[string]string{"/login": `<meta charset=utf-8><form method=post action=/session><input type=hidden name=token value=t>
		<input name=user><input type=checkbox name=no><input type=checkbox name=keep checked><select name=s><option>a<option value=2 selected>b</select>
		<button name=go value=1></button><button name=cancel></button></form>`})
	var session, served atomic.Int64
	site.Handle("/session", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("user") == "书" {
			id := session.Add(1)
			http.SetCookie(w, &http.Cookie{Name: "s", Value: fmt.Sprint(id)})
			crawltest.Writef(w, "<h1>Welcome</h1>")
		}
	})
	site.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		cookie, err := r.Cookie("s")
		if err != nil {
			return
		}
		// The first session expires after ten pages.
		if cookie.Value == "1" {
			pages := served.Add(1)
			if pages > 10 {
				return
			}
		}
		crawltest.Writef(w, "<h1>x</h1>")
	})
	rules := "login = { url = 'SITE/login', form.user = '书', expect = 'h1' }\ntasks.urls = ['SITE/p/{1..40}']\npages.p.expect = 'h1'" + crawltest.Titles
	c := crawltest.New(t, site, rules)
	testenv.Equal(t, c.Run().Counts.Items, 40)
	testenv.Equal(t, session.Load(), 2)
	testenv.Equal(t, site.Hits()[1].Body, "token=t&user=%E4%B9%A6&keep=on&s=2&go=1")

	site.TakeURIs()
	testenv.Contains(t, c.Configure(strings.Replace(rules, "书", "other", 1)).Run().Reason, "login failed", "wrong user name or password")
	testenv.Equal(t, site.TakeURIs(), []string{"/login", "/session"})

	site.Set("/login", "<form method=post action=http://elsewhere.invalid/><input name=user></form>")
	testenv.Contains(t, c.Run().Reason, "would send the credentials to http://elsewhere.invalid/")
	testenv.Equal(t, slices.Contains(site.TakeURIs(), "/session"), false)
}
