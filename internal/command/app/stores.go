package app

import (
	"context"
	"errors"
	"os"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/plugins/stats"
	statsdb "github.com/recrawl/recrawl/stats"
)

// Store returns a spider's store, making it if need be.
func (a *App) Store(ctx context.Context, name string) (batch.Store, error) {
	return a.store(ctx, name, true)
}

// StoreForReading is like Store, but creates no file. A spider that has never run
// gets an empty store in memory.
func (a *App) StoreForReading(ctx context.Context, name string) (batch.Store, error) {
	return a.store(ctx, name, false)
}

func (a *App) store(ctx context.Context, name string, create bool) (batch.Store, error) {
	if _, err := a.Config.Spider(name); err != nil {
		return nil, err
	}
	cluster, err := a.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if store := a.stores[name]; store != nil {
		return store, nil
	}
	var store batch.Store
	switch {
	case cluster != nil:
		store, err = cluster.Store(ctx, name)
	case create || sqlite.Exists(a.Config.Store, name):
		store, err = sqlite.Open(ctx, a.Config.Store, name)
	default:
		return a.emptyStore(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	a.stores[name] = store
	a.closers = append(a.closers, store.Close)
	return store, nil
}

// emptyStore returns the store that stands in for a spider's missing file. The
// caller must hold a.mu.
func (a *App) emptyStore(ctx context.Context, name string) (batch.Store, error) {
	if store := a.emptyStores[name]; store != nil {
		return store, nil
	}
	if err := sqlite.CheckWhole(a.Config.Store); err != nil {
		return nil, err
	}
	store, err := sqlite.OpenMemory(ctx, name)
	if err != nil {
		return nil, err
	}
	a.emptyStores[name] = store
	a.closers = append(a.closers, store.Close)
	return store, nil
}

// Cluster returns the connection to a MongoDB store, or nil if the store is a folder.
func (a *App) Cluster(ctx context.Context) (*mongo.Cluster, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cluster != nil || !mongodb.IsURI(a.Config.Store) {
		return a.cluster, nil
	}
	cluster, err := mongo.Connect(ctx, a.Config.Store)
	if err != nil {
		return nil, err
	}
	a.cluster = cluster
	a.closers = append(a.closers, cluster.Close)
	return cluster, nil
}

// Stats returns the database that the stats plugin writes. While its file does not
// exist, an empty database in memory stands in for it.
func (a *App) Stats(ctx context.Context) (statsdb.Database, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	location := a.Config.Stats
	if location.File != "" {
		if err := sqlite.CheckWhole(a.Config.Store); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(location.File); location.Mongo == "" && errors.Is(err, os.ErrNotExist) {
		location = stats.Location{File: sqlitefile.InMemory}
	}
	if a.stats[location] == nil {
		database, err := location.Open(ctx)
		if err != nil {
			return nil, err
		}
		a.stats[location] = database
		a.closers = append(a.closers, func() error { return database.Close(context.Background()) })
	}
	return a.stats[location], nil
}
