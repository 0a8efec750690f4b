package crawltest

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/testenv"
)

// A Suite is one test on an empty store of a spider named s.
type Suite struct {
	*testing.T
	Store store.Store
	// Open opens the same store as another worker, until the test ends.
	Open func() store.Store
}

// Site starts a site for the test.
func (s *Suite) Site(pages map[string]string) *Site { return NewSite(s, pages) }

// Crawl configures a spider on the test's store.
func (s *Suite) Crawl(site *Site, spider string) *Crawl {
	s.Helper()
	return On(s, s.Store, site, spider)
}

// OnEachStore runs each test on a store in a folder, and on one in MongoDB.
func OnEachStore(t *testing.T, tests map[string]func(*Suite)) {
	t.Parallel()
	for kind, start := range map[string]func(*testing.T) NewStore{"folder": Folders, "MongoDB": Databases} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			newStore := start(t)
			for name, test := range tests {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					open := newStore(t)
					test(&Suite{T: t, Store: open(), Open: open})
				})
			}
		})
	}
}

// NewStore makes an empty store of a spider named s. Each call of the function that
// it returns opens that store as another worker, until the test ends.
type NewStore = func(t *testing.T) (open func() store.Store)

// Folders gives each store a folder of its own.
func Folders(*testing.T) NewStore {
	return func(t *testing.T) func() store.Store {
		folder := t.TempDir()
		return func() store.Store {
			s, err := sqlite.Open(t.Context(), folder, "s")
			testenv.Check(t, err)
			t.Cleanup(func() { testenv.Check(t, s.Close()) })
			return s
		}
	}
}

// Databases starts a replica set, and gives each store a database of its own. That is for the long tests:
// the quick ones have the contract of that back end.
func Databases(t *testing.T) NewStore {
	testenv.Long(t)
	_, uri := testenv.ReplicaSet(t, 1, "DB")
	var count atomic.Int64
	return func(t *testing.T) func() store.Store {
		own := strings.Replace(uri, "DB", fmt.Sprint("db", count.Add(1)), 1)
		return func() store.Store {
			cluster, err := mongo.Connect(t.Context(), own)
			testenv.Check(t, err)
			s, err := cluster.Store(t.Context(), "s")
			testenv.Check(t, err)
			t.Cleanup(func() { testenv.Check(t, errors.Join(s.Close(), cluster.Close())) })
			return s
		}
	}
}
