// Package dashboard serves the pages, the JSON API and the metrics of `serve`.
// Each page has a twin under /api/ that gives the same view as JSON.
package dashboard

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/problem"
)

const defaultAddress = "127.0.0.1:8780"

// Listen binds the config's address. Without one it takes the default, or any
// free port if that is in use, as it is beside another `serve`.
func Listen(c *config.Config) (net.Listener, error) {
	if c.Listen != "" {
		listener, err := net.Listen("tcp", c.Listen)
		if err != nil {
			return nil, fmt.Errorf("the dashboard cannot start; set listen to another address: %w", err)
		}
		return listener, nil
	}
	if listener, err := net.Listen("tcp", defaultAddress); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

type server struct {
	*app.App
	templates *template.Template
	problems  *problem.Finder
	// reload asks `serve` to read the config again, and returns at once.
	reload func()
	chart  chartCache
}

// A switcher answers each request from the App that is current.
type switcher struct {
	problems *problem.Finder
	reload   func()
	address  net.Addr

	mu      sync.Mutex
	app     *app.App
	handler http.Handler
}

func (sw *switcher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	sw.currentHandler().ServeHTTP(w, r)
}

func (sw *switcher) currentHandler() http.Handler {
	sw.mu.Lock()
	defer sw.mu.Unlock()
	if a := sw.problems.App(); a != sw.app {
		s := &server{App: a, problems: sw.problems, reload: sw.reload}
		s.templates = s.parseTemplates()
		sw.app = a
		sw.handler = s.guard(s.routes(), sw.address)
	}
	return sw.handler
}

// Serve answers until ctx ends. It takes the finder's App for each request, since that changes when a spider is mended.
func Serve(ctx context.Context, listener net.Listener, problems *problem.Finder, reload func()) error {
	web := &http.Server{
		Handler:           &switcher{problems: problems, reload: reload, address: listener.Addr()},
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	stopWatching := context.AfterFunc(ctx, func() { _ = web.Close() })
	defer stopWatching()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *server) routes() http.Handler {
	const spider = "/spiders/{spider}"
	const batch = spider + "/batches/{batch}"
	mux := http.NewServeMux()
	// handle serves a path both as a page and under /api.
	handle := func(method, path string, handler http.HandlerFunc) {
		mux.Handle(method+" "+path, handler)
		mux.Handle(method+" /api"+path, handler)
	}
	handle("GET", "/{$}", page(s, "home", s.home))
	handle("GET", "/report", page(s, "report page", s.report))
	handle("GET", spider, page(s, "spider", s.spider))
	handle("GET", batch, page(s, "batch", s.batch))
	handle("GET", batch+"/items", page(s, "items", s.items))
	handle("GET", batch+"/diff", page(s, "diff", s.diff))
	handle("GET", batch+"/ends", page(s, "ends", s.ends))
	handle("GET", spider+"/item", page(s, "item", s.item))
	handle("POST", spider+"/repair", page(s, "repair", s.repair))
	handle("POST", spider+"/workbench/learn", page(s, "workbench", s.learn))
	handle("POST", "/reload", s.askReload)
	handle("GET", spider+"/workbench", page(s, "workbench", s.workbench))
	handle("POST", spider+"/workbench", page(s, "workbench", s.try))
	handle("POST", spider+"/{action}", s.act)
	handle("GET", "/report/download", s.download(s.reportFile))
	handle("GET", batch+"/items/download", s.download(s.itemsFile))
	handle("GET", batch+"/diff/download", s.download(s.diffFile))
	handle("GET", batch+"/failures/download", s.download(s.failuresFile))
	mux.Handle("GET /metrics", s.metrics())
	mux.Handle("GET /files/{name}", http.FileServerFS(assets.Files))
	return mux
}

func isAPI(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/") }
