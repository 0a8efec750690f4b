package engine_test

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// mutate changes one page of a site of lists, books and their reviews.
func mutate(random *rand.Rand, site *crawltest.Site, kind string, number int) {
	path, body := fmt.Sprintf("/%s/%d", kind, number), ""
	switch kind {
	case "list":
		// A book is on one list at most: of two links, the first to commit would win.
		for book := 4 * number; book < 4*number+4; book++ {
			if random.IntN(5) > 0 {
				body += fmt.Sprintf("<a class=book href=/book/%d>name %d</a>", book, random.IntN(2))
			}
		}
		body += fmt.Sprintf("<a class=list href=/list/%d></a><a class=list href=/list/%d></a>", (number+1)%4, random.IntN(4))
	case "book":
		body = fmt.Sprintf("<h1>%d</h1><h2>%d</h2><b>%d</b><a href=/reviews/%d></a>", number, random.IntN(2), random.IntN(3), random.IntN(3))
	default:
		body = fmt.Sprintf("<p>%d stars</p>", random.IntN(3))
	}
	switch fate := random.IntN(12); fate {
	case 0:
		site.Fail(path, http.StatusNotFound)
	case 1:
		site.Fail(path, http.StatusForbidden)
	case 2:
		site.Set(path+"/moved", body)
		site.Handle(path, http.RedirectHandler(path+"/moved", http.StatusFound).ServeHTTP)
	default:
		site.Handle(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/html")
			if fate%2 == 0 {
				w.Header().Set("ETag", fmt.Sprintf(`"%x"`, crc32.ChecksumIEEE([]byte(body))))
			}
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(body))
		})
	}
}

func randomRules(random *rand.Rand) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	return pick("", "key = ['title']\n") + pick("", "source = '{detail}'\n") + `checks = false
tasks = { urls = ['SITE/list/0'], page = 'list' }
pages.list.follow = [{ css = '.book', page = 'book', carry = { name = '::text' } }, { css = '.list', page = 'list' }]
pages.book.include = ['name']
pages.book.fields = { title = 'h1', at.value = '{url}', detail = '` + pick("h2", "b") + `' }
pages.reviews.fields.stars = { css = 'p', type = 'int' }
` + pick("", "pages.book.follow = { css = 'a', page = 'reviews', merge = true }")
}

func exported(c *crawltest.Crawl) (rows []string) {
	for item, err := range batch.Items(c.T.Context(), c.Store, c.Newest().Number, "") {
		testenv.Check(c.T, err)
		rows = append(rows, fmt.Sprint(item.ID, item.URL, item.Page, item.Fields))
	}
	return append(append(rows, c.Failures()...), c.Diff()...)
}

func TestARefreshExportsWhatAFullRunDoes(t *testing.T) {
	t.Parallel()
	var reused int64
	for seed := range uint64(12) {
		random, site := rand.New(rand.NewPCG(seed, 7)), crawltest.NewSite(t, nil)
		rules := randomRules(random)
		refreshed, full := crawltest.New(t, site, rules), crawltest.New(t, site, rules)
		for week := range 8 {
			for _, kind := range []string{"list", "book", "reviews"} {
				for number := range 16 {
					if week == 0 || random.IntN(5) == 0 {
						mutate(random, site, kind, number)
					}
				}
			}
			if random.IntN(5) == 0 {
				rules = randomRules(random)
			}
			reused += refreshed.Configure(rules).Run().Counts.UnchangedPages
			full.Configure(rules).Job.Full = true
			testenv.Equal(t, full.Run().Counts.UnchangedPages, 0)
			testenv.Equal(t, exported(refreshed), exported(full))
			testenv.Equal(t, int(full.Newest().Removed), len(slices.DeleteFunc(full.Diff(), func(change string) bool { return !strings.HasPrefix(change, "removed") })))
		}
	}
	testenv.Equal(t, reused > 200, true)
}
