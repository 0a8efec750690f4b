package engine_test

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// members logs in by fetching /login, and takes a page without an h1 for a sign that it must again.
type members struct {
	spider.Spider
	site *crawltest.Site
}

func (m members) Login(_ context.Context, fetch func(spider.Task) (*spider.Response, error)) error {
	_, err := fetch(spider.Task{URL: m.site.URL + "/login"})
	return err
}

// crawlAsMember serves pages for as long as a session lasts, but for the bad ones.
func crawlAsMember(t *testing.T, sessionLasts int64, isBad func(id int) bool) (counts extensions.Counts, logins int64) {
	var loginCount atomic.Int64
	var pagesLeft sync.Map
	site := crawltest.NewSite(t, nil)
	site.Handle("/login", func(w http.ResponseWriter, _ *http.Request) {
		session := strconv.FormatInt(loginCount.Add(1), 10)
		left := new(atomic.Int64)
		left.Store(sessionLasts)
		pagesLeft.Store("session="+session, left)
		w.Header().Set("Set-Cookie", "session="+session)
	})
	site.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/p/"))
		left, isMember := pagesLeft.Load(r.Header.Get("Cookie"))
		if isMember && left.(*atomic.Int64).Add(-1) >= 0 && !isBad(id) {
			crawltest.Writef(w, "<h1>%d</h1>", id)
		}
	})
	c := crawltest.New(t, site, "retry_delay = '20ms'"+numbered(300)+"pages.p.expect = 'h1'")
	c.Job.Spider = members{c.Job.Spider, site}
	counts = c.Run().Counts
	return counts, loginCount.Load()
}

func TestBadPagesCauseFewLogins(t *testing.T) {
	t.Parallel()
	var asked sync.Map
	failsOnce := func(id int) bool {
		_, again := asked.LoadOrStore(id, true)
		return id%3 == 0 && !again
	}
	if counts, logins := crawlAsMember(t, math.MaxInt64, failsOnce); counts.Done != 300 || logins > 5 {
		t.Errorf("pages that fail once: %d logins, and %+v", logins, counts)
	}
	for name, isBad := range map[string]func(int) bool{
		"in a run":  func(id int) bool { return id > 100 && id <= 200 },
		"scattered": func(id int) bool { return id%3 == 0 },
	} {
		counts, logins := crawlAsMember(t, math.MaxInt64, isBad)
		if counts.Done != 200 || counts.Failed != 100 || logins > 5 {
			t.Errorf("%s: %d logins, and %+v", name, logins, counts)
		}
	}
}

func TestASessionThatKeepsExpiringIsAlwaysRenewed(t *testing.T) {
	t.Parallel()
	counts, logins := crawlAsMember(t, 20, func(int) bool { return false })
	testenv.Equal(t, counts.Done, 300)
	testenv.Equal(t, logins >= 15, true)
}
