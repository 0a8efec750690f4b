package sqlite_test

import (
	"errors"
	"testing"

	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAClosedStoreRefusesEveryCall(t *testing.T) {
	ctx := t.Context()
	inFile, err := sqlite.Open(ctx, t.TempDir(), "s")
	testenv.Check(t, err)
	inMemory, err := sqlite.OpenMemory(ctx, "s")
	testenv.Check(t, err)
	for _, s := range []store.Store{inFile, inMemory} {
		_, resign, err := s.Lead(ctx)
		testenv.Check(t, err)
		testenv.Check(t, s.Close())
		testenv.Check(t, s.Close())
		resign()

		_, _, leadErr := s.Lead(ctx)
		_, claimErr := s.Claim(ctx, 1, "host", 0, 1)
		for call, err := range map[string]error{
			"Lead":      leadErr,
			"Claim":     claimErr,
			"View":      s.View(ctx, func(store.Reader) error { return nil }),
			"Update":    s.Update(ctx, func(store.Tx) error { return nil }),
			"Release":   s.Release(ctx),
			"DropBatch": s.DropBatch(ctx, 1),
		} {
			if !errors.Is(err, store.ErrClosed) {
				t.Errorf("%s returned %v", call, err)
			}
		}
	}
}

func TestCloseLetsARunningUpdateCommit(t *testing.T) {
	folder := t.TempDir()
	s, err := sqlite.Open(t.Context(), folder, "s")
	testenv.Check(t, err)
	closed := make(chan error)
	testenv.Check(t, s.Update(t.Context(), func(tx store.Tx) error {
		go func() { closed <- s.Close() }()
		// This call waits for the writer until Close begins.
		testenv.Equal(t, errors.Is(s.Release(t.Context()), store.ErrClosed), true)
		return tx.PutValues(0, []store.Value{{Key: "k", Data: []byte("v")}})
	}))
	testenv.Check(t, <-closed)
	db := testenv.OpenSQL(t, sqlite.Path(folder, "s"))
	testenv.Equal(t, testenv.Column(t, db, "SELECT data FROM vals WHERE key = 'k'"), []string{"v"})
}
