package engine_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// banSpotter gives its ruling for a page that says "banned".
type banSpotter extensions.Ruling

func (banSpotter) ProcessRequest(context.Context, extensions.Origin, *extensions.Request) error {
	return nil
}

func (b banSpotter) ProcessResponse(
	ctx context.Context, _ extensions.Origin, _ *extensions.Request, answer *spider.Response,
) (extensions.Ruling, error) {
	if !strings.Contains(answer.Text(), "banned") {
		return extensions.Ruling{}, nil
	}
	spider.Count(ctx, "bans", 1)
	return extensions.Ruling(b), nil
}

func TestAPluginSetsAProxyAside(t *testing.T) {
	t.Parallel()
	good := crawltest.NewSite(t, nil).Numbered()
	banned := crawltest.NewSite(t, map[string]string{"*": "<h1>banned</h1>"})
	c := crawltest.New(t, good, "retries = 0\nper_host = 1\nproxies = ['"+banned.URL+"', 'SITE']"+numbered(20))
	c.Job.Middleware = []extensions.RequestProcessor{banSpotter{SetProxyAside: true}}
	testenv.Equal(t, c.Run().Counts.Done, 20)
	testenv.Equal(t, len(banned.Hits()), 1)
	testenv.Equal(t, c.Newest().Counters, map[string]int64{"bans": 1})
}

func TestAPluginSetsAnAccountAside(t *testing.T) {
	t.Parallel()
	site := crawltest.NewSite(t, map[string]string{"/login": `<form method="post" action="/in"><input name="user"></form>`})
	site.Handle("/in", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "user="+r.FormValue("user"))
	})
	site.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		crawltest.Writef(w, "<h1>%s</h1>", strings.TrimPrefix(r.Header.Get("Cookie"), "user="))
	})
	c := crawltest.New(t, site, "retries = 0\nlogin = { url = 'SITE/login', accounts = [{ user = 'banned' }, { user = 'fine' }] }"+numbered(20))
	c.Job.Middleware = []extensions.RequestProcessor{banSpotter{SetAccountAside: true}}
	testenv.Equal(t, c.Run().Counts.Done, 20)
	testenv.Equal(t, strings.Count(strings.Join(c.Items(), ""), `"fine"`), 20)
}
