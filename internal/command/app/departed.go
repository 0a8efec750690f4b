package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/command/config"
)

// probeTimeout bounds the look at a MongoDB store by a command that can do without it.
const probeTimeout = 3 * time.Second

// Departed lists the spiders that have batches in the store and are no longer in the config.
func (a *App) Departed(ctx context.Context) (departed []string, err error) {
	dir, err := a.directory(ctx)
	if err != nil {
		return nil, err
	}
	names, err := dir.Names(ctx)
	if err != nil {
		return nil, err
	}
	claimed := map[string]bool{}
	for _, spider := range a.Config.Spiders {
		claimed[names[spider.Name]] = true
		claimed[names[spider.RenamedFrom]] = true
	}
	for _, spider := range a.Config.Faulty {
		claimed[names[spider.Name]] = true
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if names[name] != name || claimed[name] {
			continue
		}
		// A store that cannot be read is listed too, and says why when it is asked for.
		found, err := a.inspect(ctx, dir, name)
		if err != nil || found.hasBatches {
			departed = append(departed, cmp.Or(found.name, name))
		}
		if err := a.CloseStore(name); err != nil {
			return nil, err
		}
	}
	return departed, ctx.Err()
}

// History is like StoreForReading, but also takes a spider that is faulty or has left the config.
func (a *App) History(ctx context.Context, name string) (batch.Store, error) {
	_, unknown := a.Config.Spider(name)
	if unknown == nil {
		return a.StoreForReading(ctx, name)
	}
	if sqlite.CheckName(name) != nil {
		return nil, unknown
	}
	dir, err := a.directory(ctx)
	if err != nil {
		return nil, err
	}
	found, err := a.inspect(ctx, dir, name)
	switch {
	case err != nil:
		return nil, err
	case !found.hasBatches:
		return nil, unknown
	case slices.Contains(found.names.Former, name) && found.name != name:
		return nil, a.refusef("spider %s has been renamed to %s; use that name", name, found.name)
	default:
		return a.store(ctx, name, false)
	}
}

// CheckNames compares the spiders' names with those in the store, and writes nothing. Problems
// are what would keep a spider from running. Given all spiders, it also warns of the departed ones.
// A store that cannot be read gives only a warning.
func (a *App) CheckNames(ctx context.Context, spiders []*config.Spider) (warnings, problems []string) {
	for _, spider := range spiders {
		if spider.RenamedFrom == "" {
			continue
		}
		if err := a.checkFormerName(spider); err != nil {
			problems = append(problems, err.Error())
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	warnings, problems, err := a.checkStoredNames(ctx, spiders)
	if err != nil {
		warnings = append(warnings, "the store could not be searched for renamed or removed spiders: "+err.Error())
	}
	return warnings, problems
}

func (a *App) checkStoredNames(ctx context.Context, spiders []*config.Spider) (warnings, problems []string, err error) {
	probing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	exists, err := a.storeExists(probing)
	if err != nil || !exists {
		return nil, nil, err
	}
	dir, err := a.directory(ctx)
	if err != nil {
		return nil, nil, err
	}
	names, err := dir.Names(ctx)
	if err != nil {
		return nil, nil, err
	}
	linked := map[string]bool{}
	for name, storedAs := range names {
		linked[storedAs] = linked[storedAs] || name != storedAs
	}
	for _, spider := range spiders {
		if spider.RenamedFrom == "" && !linked[names[spider.Name]] {
			continue
		}
		if len(names) > 0 && names[spider.Name] == "" && names[spider.RenamedFrom] == "" {
			warnings = append(warnings, fmt.Sprintf("spider %s: renamed_from is %s, but the store has no such spider, so it would start afresh",
				spider.Name, spider.RenamedFrom))
		}
		// Any other error is the store's, and is told by the commands that need that.
		if err := a.checkRename(ctx, dir, spider); errors.As(err, new(*config.Error)) {
			problems = append(problems, err.Error())
		}
	}
	if len(spiders) < len(a.Config.Spiders) {
		return warnings, problems, nil
	}
	departed, err := a.Departed(ctx)
	for _, name := range departed {
		warnings = append(warnings, fmt.Sprintf("spider %[1]s has batches, but is not in the config. They can still be listed and exported; "+
			"if it has a new name, give that renamed_from = %[1]q", name))
	}
	return warnings, problems, err
}

// checkRename returns the refusal that running the spider would meet.
func (a *App) checkRename(ctx context.Context, dir directory, spider *config.Spider) error {
	if _, err := a.isRenamePending(ctx, dir, spider); err != nil {
		return err
	}
	own, err := a.inspect(ctx, dir, spider.Name)
	if err != nil {
		return err
	}
	own.names.Current = own.name
	if err := own.names.Check(spider.Name, spider.RenamedFrom); err != nil {
		return a.refusef("%v", err)
	}
	return nil
}

// storeExists is false for a MongoDB database that holds no store yet, since connecting would make one.
func (a *App) storeExists(ctx context.Context) (bool, error) {
	if mongodb.IsURI(a.Config.Store) {
		return mongo.Exists(ctx, a.Config.Store)
	}
	return true, nil
}
