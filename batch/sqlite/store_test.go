package sqlite_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/batch/storetest"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, folder string) batch.Store {
	store, err := sqlite.Open(t.Context(), folder, "s")
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, store.Close()) })
	return store
}

func TestStore(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() batch.Store {
		folder := t.TempDir()
		return func() batch.Store { return open(t, folder) }
	})
}

func TestUnchangedFieldsAreStoredOnce(t *testing.T) {
	var week atomic.Int64
	site := crawltest.NewSite(t, nil)
	site.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		var id int64
		_, _ = fmt.Sscanf(r.URL.Path, "/p/%d", &id)
		crawltest.Writef(w, "<h1>marker %d, version %t</h1>", id, id%10 != 0 && id%10 <= week.Load())
	})
	folder := t.TempDir()
	c := crawltest.On(t, open(t, folder), site, "tasks.urls = ['SITE/p/{1..100}']"+crawltest.Titles)
	for ; week.Load() < 10; week.Add(1) {
		testenv.Equal(t, c.Run().Counts.Changed, 10*min(week.Load(), 1))
	}
	db := testenv.OpenSQL(t, sqlite.Path(folder, "s"))
	testenv.Equal(t, testenv.Column(t, db, `SELECT count(*) FROM versions UNION ALL SELECT count(*) FROM items
		UNION ALL SELECT count(*) FROM pages WHERE instr(data, CAST('marker' AS BLOB))`), []string{"190", "1000", "0"})
}

func TestFilesThatCannotBeReadAreRefusedByName(t *testing.T) {
	folder := t.TempDir()
	open(t, folder)
	testenv.OpenSQL(t, sqlite.Path(folder, "s"), "PRAGMA user_version = 99")
	_, err := sqlite.Open(t.Context(), folder, "s")
	testenv.Contains(t, err, "s.db", "format 99", "upgrade recrawl")

	testenv.Check(t, os.WriteFile(sqlite.Path(folder, "junk"), []byte(strings.Repeat("junk", 1000)), 0o600))
	_, err = sqlite.Open(t.Context(), folder, "junk")
	testenv.Contains(t, err, "junk.db", "not a database")
	_, err = sqlite.Open(t.Context(), folder, "../s")
	testenv.Contains(t, err, "cannot name a spider")
}
