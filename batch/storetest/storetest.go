// Package storetest is the suite that every batch.Store passes: the contract of
// each method, and then whole batches run on it.
package storetest

import (
	"testing"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
)

// A Factory makes an empty store of a spider named s. Each call of the function
// that it returns opens that store as another worker, until the test ends.
type Factory func(t *testing.T) (open func() batch.Store)

type suite struct {
	*testing.T
	open  func() batch.Store
	store batch.Store
}

// Run runs the suite.
func Run(t *testing.T, factory Factory) {
	for _, tests := range []map[string]func(*suite){contract, batches, refreshes, afterwards, calendars, deliveries} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				open := factory(t)
				test(&suite{T: t, open: open, store: open()})
			})
		}
	}
}

func (s *suite) crawl(site *crawltest.Site, spider string) *crawltest.Crawl {
	s.Helper()
	return crawltest.On(s, s.store, site, spider)
}

func (s *suite) site(pages map[string]string) *crawltest.Site { return crawltest.NewSite(s, pages) }

func (s *suite) update(write func(batch.Tx) error) {
	s.Helper()
	testenv.Check(s, s.store.Update(s.Context(), write))
}

// get runs one read.
func get[T any](s *suite, read func(batch.Reader) (T, error)) (result T) {
	s.Helper()
	testenv.Check(s, s.store.View(s.Context(), func(r batch.Reader) (err error) {
		result, err = read(r)
		return err
	}))
	return result
}
