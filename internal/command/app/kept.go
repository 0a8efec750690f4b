package app

import (
	"context"
	"path/filepath"
	"time"

	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/kept"
)

// keeperCloseLimit bounds the wait for a store that is down, since reserved room also expires.
const keeperCloseLimit = 2 * time.Second

// KeptFolder returns where a store in a folder has its kept pages.
func KeptFolder(store string) kept.Folder { return kept.Folder(filepath.Join(store, "pages")) }

// keeper returns the one that all spiders share.
func (a *App) keeper(ctx context.Context) (*kept.Keeper, error) {
	cluster, err := a.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	return a.keepers.get(ctx, a.Config.Store, func() (*kept.Keeper, error) {
		var storage kept.Storage = KeptFolder(a.Config.Store)
		if cluster != nil {
			storage = cluster.KeptPages()
		}
		keeper := kept.NewKeeper(storage, a.Config.KeepPages)
		a.closeLater(func() error {
			ctx, cancel := context.WithTimeout(context.Background(), keeperCloseLimit)
			defer cancel()
			keeper.Close(ctx)
			return nil
		})
		return keeper, nil
	})
}

// KeptPages returns the pages that a spider has kept so far. It writes nothing, and starts no plugin.
func (a *App) KeptPages(ctx context.Context, name string) (*kept.Reader, error) {
	spider, err := a.Config.Spider(name)
	if err != nil {
		return nil, err
	}
	store, err := a.StoreForReading(ctx, name)
	if err != nil {
		return nil, err
	}
	job := *spider.Job
	job.Keeper = a.keeper
	return engine.KeptPages(ctx, store, &job)
}
