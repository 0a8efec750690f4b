// Package app joins a config to its stores and plugins, for every command.
package app

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
	"github.com/recrawl/recrawl/plugins/stats"
	statsdb "github.com/recrawl/recrawl/stats"
)

// An App opens what a command needs on first use, and closes all of it.
type App struct {
	Config *config.Config
	Log    zerolog.Logger

	mu          sync.Mutex
	stores      map[string]batch.Store
	emptyStores map[string]batch.Store // These are in memory, for spiders that have no file.
	cluster     *mongo.Cluster
	plugins     map[string]*pluginhost.Plugin
	stats       map[stats.Location]statsdb.Database
	chromium    *chromium.Browser
	closers     []func() error
}

// New returns an App for the config. It opens nothing yet.
func New(c *config.Config, log zerolog.Logger) *App {
	return &App{
		Config:      c,
		Log:         log,
		stores:      map[string]batch.Store{},
		emptyStores: map[string]batch.Store{},
		plugins:     map[string]*pluginhost.Plugin{},
		stats:       map[stats.Location]statsdb.Database{},
	}
}

// Close stops the plugins, which may flush, and then closes the rest.
func (a *App) Close(ctx context.Context) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var stopping sync.WaitGroup
	for _, plugin := range a.plugins {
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
