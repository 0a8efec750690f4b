// Package app joins a config to its stores and plugins, for every command.
package app

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/wake"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
	"github.com/recrawl/recrawl/internal/command/scrapy"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/plugins/stats"
	statsdb "github.com/recrawl/recrawl/stats"
)

// An App opens what a command needs on first use, and closes all of it.
type App struct {
	Config *config.Config
	Log    zerolog.Logger
	// sampling says that the App serves a trial, which must write nothing.
	sampling bool
	// Terminal, if set, is lent to the debugger of each plugin that starts from now on.
	Terminal *pluginhost.Terminal

	*resources
}

// resources are what an App has opened.
type resources struct {
	files  *sqlite.Opener
	stores opener[string, batch.Store]
	// emptyStores are in memory, for spiders that have no file.
	emptyStores opener[string, batch.Store]
	cluster     opener[string, *mongo.Cluster]
	plugins     opener[string, *pluginhost.Plugin]
	stats       opener[stats.Location, statsdb.Database]
	keepers     opener[string, *kept.Keeper]
	projects    opener[string, *scrapy.Project]
	aside       asideList
	worked      sync.Map // the names of the spiders whose jobs have been made
	// renaming keeps a store from being opened under a name while that is linked to another.
	renaming sync.Mutex

	mu       sync.Mutex // guards the rest, and is never held while anything opens
	chromium *chromium.Browser
	started  []*pluginhost.Plugin
	closers  []func() error
}

// pluginRetry spaces out the starts of a plugin that fails, however many spiders ask for it.
var pluginRetry = backoff.Policy{First: time.Second, Limit: 10 * time.Second}

// New returns an App for the config. It opens nothing yet.
func New(c *config.Config, log zerolog.Logger) *App {
	r := &resources{files: &sqlite.Opener{Folder: c.Store}}
	r.plugins.retry = pluginRetry
	r.aside.spiders = map[string]SetAside{}
	r.aside.changed = wake.New()
	return &App{Config: c, Log: log, resources: r}
}

// closeLater has Close call closer.
func (a *App) closeLater(closer func() error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closers = append(a.closers, closer)
}

// Close stops the plugins, which may flush, and then closes the rest.
func (a *App) Close(ctx context.Context) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var stopping sync.WaitGroup
	for _, plugin := range a.started {
		stopping.Go(func() {
			if err := plugin.Close(context.WithoutCancel(ctx)); err != nil {
				a.Log.Warn().Msg(err.Error())
			}
		})
	}
	stopping.Wait()
	for _, closer := range slices.Backward(a.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
