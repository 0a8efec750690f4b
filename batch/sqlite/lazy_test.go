package sqlite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAnOpenerKeepsOnlyLedAndRecentStoresOpen(t *testing.T) {
	ctx := t.Context()
	opener := &sqlite.Opener{Folder: t.TempDir()}
	var stores []store.Store
	for i := range 12 {
		s, err := opener.Open(ctx, fmt.Sprint("s", i))
		testenv.Check(t, err)
		defer func() { testenv.Check(t, s.Close()) }()
		stores = append(stores, s)
	}
	_, resign, err := stores[0].Lead(ctx)
	testenv.Check(t, err)
	defer resign()
	for _, s := range stores {
		testenv.Check(t, state.SetPaused(ctx, s, true))
	}
	for _, s := range stores {
		calendar, err := state.ReadCalendar(ctx, s)
		testenv.Check(t, err)
		testenv.Equal(t, calendar.Paused(), true)
	}
	// Only an open file has a log.
	logs, err := filepath.Glob(filepath.Join(opener.Folder, "spiders", "*-wal"))
	testenv.Check(t, err)
	testenv.Equal(t, len(logs), 5)
	testenv.Equal(t, filepath.Base(logs[0]), "s0.db-wal")
}

func TestAWatcherNamesTheSpidersThatChanged(t *testing.T) {
	ctx := t.Context()
	folder := t.TempDir()
	s, err := sqlite.Open(ctx, folder, "书")
	testenv.Check(t, err)
	defer func() { testenv.Check(t, s.Close()) }()
	watcher := sqlite.Watch(folder)
	changes := func() string {
		found, err := watcher.Changes(ctx)
		testenv.Check(t, err)
		return fmt.Sprint(found.Spiders, found.All)
	}
	testenv.Equal(t, changes(), "[] false")
	_, err = state.Open(ctx, s, state.Plan{})
	testenv.Check(t, err)
	testenv.Equal(t, changes(), "[书] false")
	testenv.Equal(t, changes(), "[] false")
	testenv.Check(t, os.Remove(filepath.Join(folder, "changes.log")))
	testenv.Equal(t, changes(), "[] true")
	_, err = state.Cancel(ctx, s)
	testenv.Check(t, err)
	testenv.Equal(t, changes(), "[书] false")
}
