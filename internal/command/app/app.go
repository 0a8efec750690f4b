// Package app joins a config to its stores and plugins, for every command.
package app

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
	"github.com/recrawl/recrawl/plugins/stats"
	statsdb "github.com/recrawl/recrawl/stats"
)

// An App opens what a command needs on first use, and closes all of it.
type App struct {
	Config *config.Config
	Log    zerolog.Logger

	mu       sync.Mutex
	stores   map[string]batch.Store
	blanks   map[string]batch.Store // of spiders that have no file
	cluster  *mongo.Cluster
	plugins  map[string]*pluginhost.Plugin
	closers  []func() error
	stats    map[stats.Location]statsdb.Database
	chromium *chromium.Browser
}

// New opens nothing yet.
func New(c *config.Config, log zerolog.Logger) *App {
	return &App{
		Config: c, Log: log, stores: map[string]batch.Store{}, blanks: map[string]batch.Store{},
		plugins: map[string]*pluginhost.Plugin{}, stats: map[stats.Location]statsdb.Database{},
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

// Store returns a spider's store, making it if need be.
func (a *App) Store(ctx context.Context, name string) (batch.Store, error) {
	return a.store(ctx, name, true)
}

// Look is Store for reading: a spider that has never run gets an empty store in
// memory, and no file.
func (a *App) Look(ctx context.Context, name string) (batch.Store, error) {
	return a.store(ctx, name, false)
}

func (a *App) store(ctx context.Context, name string, create bool) (store batch.Store, err error) {
	if _, err := a.Config.Spider(name); err != nil {
		return nil, err
	}
	cluster, err := a.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if store = a.stores[name]; store != nil {
		return store, nil
	}
	switch {
	case cluster != nil:
		store, err = cluster.Store(ctx, name)
	case create || sqlite.Exists(a.Config.Store, name):
		store, err = sqlite.Open(ctx, a.Config.Store, name)
	default:
		if store = a.blanks[name]; store == nil {
			if store, err = sqlite.OpenMemory(ctx, name); err != nil {
				return nil, err
			}
			a.blanks[name], a.closers = store, append(a.closers, store.Close)
		}
		return store, nil
	}
	if err != nil {
		return nil, err
	}
	a.stores[name], a.closers = store, append(a.closers, store.Close)
	return store, nil
}

// Cluster returns the connection to a MongoDB store, or nil for a folder.
func (a *App) Cluster(ctx context.Context) (_ *mongo.Cluster, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cluster == nil && mongodb.IsURI(a.Config.Store) {
		if a.cluster, err = mongo.Connect(ctx, a.Config.Store); err == nil {
			a.closers = append(a.closers, a.cluster.Close)
		}
	}
	return a.cluster, err
}

// Stats returns what the stats plugin has written.
func (a *App) Stats(ctx context.Context) (statsdb.Database, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	location := a.Config.Stats
	if _, err := os.Stat(location.File); location.Mongo == "" && errors.Is(err, os.ErrNotExist) {
		location = stats.Location{File: sqlitefile.InMemory}
	}
	if a.stats[location] == nil {
		database, err := location.Open(ctx)
		if err != nil {
			return nil, err
		}
		a.stats[location], a.closers = database, append(a.closers, func() error { return database.Close(context.Background()) })
	}
	return a.stats[location], nil
}
