package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// A directory knows which spiders a back end holds, and the name that each is stored under.
type directory interface {
	Has(ctx context.Context, spider string) (bool, error)
	StoredAs(ctx context.Context, spider string) (string, error)
	Link(ctx context.Context, spider, storedAs string) error
	Names(ctx context.Context) (map[string]string, error)
}

func (a *App) directory(ctx context.Context) (directory, error) {
	cluster, err := a.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	if cluster != nil {
		return cluster, nil
	}
	return sqlite.Directory(a.Config.Store), nil
}

// storeToRun opens a spider's store for writing. If the spider has been renamed, it first
// makes the new name lead to the old store. The engine finishes the rename when it next leads.
func (a *App) storeToRun(ctx context.Context, name string) (batch.Store, error) {
	spider, err := a.Config.Spider(name)
	if err != nil {
		return nil, err
	}
	dir, err := a.directory(ctx)
	if err != nil {
		return nil, err
	}
	if err := a.linkToFormerStore(ctx, dir, spider); err != nil {
		return nil, err
	}
	store, err := a.store(ctx, name, true)
	if err != nil {
		return nil, err
	}
	storedAs, err := dir.StoredAs(ctx, name)
	if err != nil {
		return nil, err
	}
	names, err := state.ReadNames(ctx, store)
	if err != nil {
		return nil, err
	}
	if names.Current == "" && storedAs != name {
		if err := state.BeginRename(ctx, store, storedAs); err != nil {
			return nil, err
		}
		names.Current = storedAs
	}
	if err := names.Check(name, spider.RenamedFrom); err != nil {
		return nil, a.refusef("%v", err)
	}
	return store, nil
}

func (a *App) linkToFormerStore(ctx context.Context, dir directory, spider *config.Spider) error {
	if spider.RenamedFrom == "" {
		return nil
	}
	a.renaming.Lock()
	defer a.renaming.Unlock()
	pending, err := a.isRenamePending(ctx, dir, spider)
	if err != nil || !pending {
		return err
	}
	storedAs, err := dir.StoredAs(ctx, spider.RenamedFrom)
	if err != nil {
		return err
	}
	if err := dir.Link(ctx, spider.Name, storedAs); err != nil {
		return err
	}
	return errors.Join(a.CloseStore(spider.Name), a.CloseStore(spider.RenamedFrom))
}

// storeToRead opens the store that has a spider's history, which is still that of its former
// name until it has been run. It writes nothing.
func (a *App) storeToRead(ctx context.Context, name string) (batch.Store, error) {
	spider, err := a.Config.Spider(name)
	if err != nil {
		return nil, err
	}
	if spider.RenamedFrom == "" {
		return a.store(ctx, name, false)
	}
	dir, err := a.directory(ctx)
	if err != nil {
		return nil, err
	}
	a.renaming.Lock()
	defer a.renaming.Unlock()
	pending, err := a.isRenamePending(ctx, dir, spider)
	// A rename that is refused leaves each name with what it has, and that can still be read.
	if err != nil && !errors.As(err, new(*config.Error)) {
		return nil, err
	}
	if !pending {
		return a.store(ctx, name, false)
	}
	former, err := a.store(ctx, spider.RenamedFrom, false)
	if err != nil {
		return nil, err
	}
	return storeUnderName{former, name}, nil
}

// A storeUnderName shows a store as that of another name.
type storeUnderName struct {
	batch.Store
	name string
}

func (s storeUnderName) Stream() extensions.Stream {
	stream := s.Store.Stream()
	stream.Spider = s.name
	return stream
}

// isRenamePending reports whether a spider's name has yet to be linked to the store of its
// former one. It returns a *config.Error if that must not be done.
func (a *App) isRenamePending(ctx context.Context, dir directory, spider *config.Spider) (bool, error) {
	if spider.RenamedFrom == "" {
		return false, nil
	}
	if err := a.checkFormerName(spider); err != nil {
		return false, err
	}
	own, err := a.inspect(ctx, dir, spider.Name)
	if err != nil {
		return false, err
	}
	formerlyStoredAs, err := dir.StoredAs(ctx, spider.RenamedFrom)
	if err != nil || formerlyStoredAs == own.storedAs {
		return false, err
	}
	former, err := a.inspect(ctx, dir, spider.RenamedFrom)
	switch {
	case err != nil || !former.exists:
		return false, err
	case own.hasBatches && former.hasBatches:
		return false, a.refusef("spider %[1]s: both it and %[2]s have batches, and two histories cannot be merged. "+
			"To go on from those of %[1]s, remove renamed_from. To go on from those of %[2]s, give the spider a name that has never run",
			spider.Name, spider.RenamedFrom)
	case own.hasBatches:
		return false, nil
	case former.name != spider.RenamedFrom:
		return false, a.refusef("spider %[1]s: the history of %[2]s is now under the name %[3]s. To take it over, set renamed_from = %[3]q; "+
			"to start afresh, remove renamed_from", spider.Name, spider.RenamedFrom, former.name)
	default:
		return true, nil
	}
}

// checkFormerName refuses a renamed_from that the config alone shows to be wrong.
func (a *App) checkFormerName(spider *config.Spider) error {
	former := spider.RenamedFrom
	if err := sqlite.CheckName(former); err != nil {
		return a.refusef("spider %s: renamed_from: %v", spider.Name, err)
	}
	if a.isInConfig(former) {
		return a.refusef("spider %s: renamed_from is %s, which is still a spider of the config; remove that spider, or renamed_from",
			spider.Name, former)
	}
	for _, other := range a.Config.Spiders {
		if other != spider && other.RenamedFrom == former {
			return a.refusef("spider %s: %s is renamed from %s too, and only one can have its history; remove renamed_from from the other",
				spider.Name, other.Name, former)
		}
	}
	return nil
}

// isInConfig also knows the faulty spiders.
func (a *App) isInConfig(name string) bool {
	return slices.ContainsFunc(a.Config.Spiders, func(s *config.Spider) bool { return s.Name == name }) ||
		slices.ContainsFunc(a.Config.Faulty, func(s *config.FaultySpider) bool { return s.Name == name })
}

func (a *App) refusef(format string, args ...any) error {
	return &config.Error{Problems: []string{a.Config.Path + ": " + fmt.Sprintf(format, args...)}}
}

// A storedSpider is what a name leads to.
type storedSpider struct {
	storedAs string
	// name is the one that the spider last ran under, and names has those before it too.
	name               string
	names              state.Names
	exists, hasBatches bool
}

// inspect makes no store for a name that has none.
func (a *App) inspect(ctx context.Context, dir directory, name string) (found storedSpider, err error) {
	found.storedAs, err = dir.StoredAs(ctx, name)
	if err != nil {
		return found, err
	}
	found.name = found.storedAs
	found.exists, err = dir.Has(ctx, name)
	if err != nil || !found.exists {
		return found, err
	}
	store, err := a.store(ctx, name, false)
	if err != nil {
		return found, err
	}
	found.names, err = state.ReadNames(ctx, store)
	if err != nil {
		return found, err
	}
	found.name = cmp.Or(found.names.Current, found.storedAs)
	_, err = batch.Find(ctx, store, batch.Newest)
	found.hasBatches = err == nil
	return found, state.IgnoreNoBatch(err)
}

// formerNames maps each renamed spider of the config to its former name.
func (a *App) formerNames() map[string]string {
	formerNames := map[string]string{}
	for _, spider := range a.Config.Spiders {
		if spider.RenamedFrom != "" && a.checkFormerName(spider) == nil {
			formerNames[spider.Name] = spider.RenamedFrom
		}
	}
	return formerNames
}
