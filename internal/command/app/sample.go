package app

import (
	"context"
	"fmt"
	"os"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/source"
	"github.com/recrawl/recrawl/spider"
)

// SampleJob returns a job for engine.Sample, which leaves no trace. Call it before any plugin
// has started, and use the App for nothing else.
func (a *App) SampleJob(ctx context.Context, s *config.Spider) (*batch.Job, error) {
	// Without a cache folder, the Python SDK is unpacked into Data.
	scratch, err := os.MkdirTemp("", "recrawl-trial")
	if err != nil {
		return nil, err
	}
	a.Config.Data = scratch
	a.closeLater(func() error { return os.RemoveAll(scratch) })
	// Python would put __pycache__ beside the modules that a plugin imports.
	if err := os.Setenv("PYTHONDONTWRITEBYTECODE", "1"); err != nil {
		return nil, err
	}
	a.sampling = true
	return a.TrialJob(ctx, s)
}

// sampleUpstream takes a sample's tasks from the newest done batch of another spider. It
// makes no store, and waits for no batch that is running.
func (a *App) sampleUpstream(ctx context.Context, tasks *source.Tasks, queue spider.Queue) error {
	hasRun, err := a.hasStore(ctx, tasks.Upstream)
	if err != nil {
		return err
	}
	if !hasRun {
		return fmt.Errorf("spider %s has no done batch to take tasks from; run it first", tasks.Upstream)
	}
	store, err := a.History(ctx, tasks.Upstream)
	if err != nil {
		return err
	}
	return tasks.FromNewest(store).Start(ctx, queue)
}

// hasStore reports whether a spider has a store, under its name or its former one. It writes nothing.
func (a *App) hasStore(ctx context.Context, name string) (bool, error) {
	exists, err := a.storeExists(ctx)
	if err != nil || !exists {
		return false, err
	}
	dir, err := a.directory(ctx)
	if err != nil {
		return false, err
	}
	names, err := dir.Names(ctx)
	return names[name] != "" || names[a.formerNames()[name]] != "", err
}
