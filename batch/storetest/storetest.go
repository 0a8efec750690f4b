// Package storetest is checks a back end against the contract of each method of store.Store.
package storetest

import (
	"testing"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/testenv"
)

// A Factory makes an empty store of a spider named s. Each call of the function
// that it returns opens that store as another worker, until the test ends.
type Factory func(t *testing.T) (open func() store.Store)

type suite struct {
	*testing.T
	open  func() store.Store
	store store.Store
}

// Run runs the suite.
func Run(t *testing.T, factory Factory) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			open := factory(t)
			test(&suite{T: t, open: open, store: open()})
		})
	}
}

func (s *suite) update(write func(store.Tx) error) {
	s.Helper()
	testenv.Check(s, s.store.Update(s.Context(), write))
}

// get runs one read.
func get[T any](s *suite, read func(store.Reader) (T, error)) (result T) {
	s.Helper()
	testenv.Check(s, s.store.View(s.Context(), func(r store.Reader) (err error) {
		result, err = read(r)
		return err
	}))
	return result
}
