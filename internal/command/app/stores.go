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
	return a.storeToRun(ctx, name)
}

// StoreForReading is like Store, but creates no file. A spider that has never run
// gets an empty store in memory.
func (a *App) StoreForReading(ctx context.Context, name string) (batch.Store, error) {
	return a.storeToRead(ctx, name)
}

func (a *App) store(ctx context.Context, name string, create bool) (batch.Store, error) {
	cluster, err := a.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	if cluster == nil && !create && !sqlite.Exists(a.Config.Store, name) {
		return a.emptyStore(ctx, name)
	}
	return a.stores.get(ctx, name, func() (store batch.Store, err error) {
		if cluster != nil {
			store, err = cluster.Store(ctx, name)
		} else {
			store, err = a.files.Open(ctx, name)
		}
		if err != nil {
			return nil, err
		}
		a.closeLater(store.Close)
		return store, nil
	})
}

// emptyStore returns the store that stands in for a spider's missing file.
func (a *App) emptyStore(ctx context.Context, name string) (batch.Store, error) {
	return a.emptyStores.get(ctx, name, func() (batch.Store, error) {
		if err := sqlite.CheckWhole(a.Config.Store); err != nil {
			return nil, err
		}
		store, err := a.files.OpenEmpty(ctx, name)
		if err != nil {
			return nil, err
		}
		a.closeLater(store.Close)
		return store, nil
	})
}

// Cluster returns the connection to a MongoDB store, or nil if the store is a folder.
func (a *App) Cluster(ctx context.Context) (*mongo.Cluster, error) {
	if !mongodb.IsURI(a.Config.Store) {
		return nil, nil
	}
	return a.cluster.get(ctx, a.Config.Store, func() (*mongo.Cluster, error) {
		cluster, err := mongo.Connect(ctx, a.Config.Store)
		if err != nil {
			return nil, err
		}
		a.closeLater(cluster.Close)
		return cluster, nil
	})
}

// Stats returns the database that the stats plugin writes. While its file does not
// exist, an empty database in memory stands in for it.
func (a *App) Stats(ctx context.Context) (statsdb.Database, error) {
	location := a.Config.Stats
	if location.File != "" {
		if err := sqlite.CheckWhole(a.Config.Store); err != nil {
			return nil, err
		}
	}
	if _, err := os.Stat(location.File); location.Mongo == "" && errors.Is(err, os.ErrNotExist) {
		location = stats.Location{File: sqlitefile.InMemory}
	}
	database, err := a.stats.get(ctx, location, func() (statsdb.Database, error) {
		database, err := location.Open(ctx)
		if err != nil {
			return nil, err
		}
		a.closeLater(func() error { return database.Close(context.Background()) })
		return database, nil
	})
	if err != nil {
		return nil, err
	}
	return statsdb.WithRenames(database, a.formerNames()), nil
}
