package mongo_test

import (
	"errors"
	"testing"
	"time"

	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAClosedStoreRefusesEveryCall(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	_, uri := testenv.ReplicaSet(t, 1, "closed")
	cluster, err := mongo.Connect(ctx, uri)
	testenv.Check(t, err)
	defer func() { testenv.Check(t, cluster.Close()) }()
	s, err := cluster.Store(ctx, "s")
	testenv.Check(t, err)
	testenv.Check(t, s.Update(ctx, func(store.Tx) error { return nil }))
	testenv.Check(t, s.Close())
	testenv.Check(t, s.Close())

	_, _, leadErr := s.Lead(ctx)
	_, claimErr := s.Claim(ctx, 1, "host", 0, 1)
	_, joinErr := s.Join(ctx, "rules")
	_, fleetErr := s.Fleet(ctx)
	for call, err := range map[string]error{
		"Lead":      leadErr,
		"Claim":     claimErr,
		"Join":      joinErr,
		"Fleet":     fleetErr,
		"View":      s.View(ctx, func(store.Reader) error { return nil }),
		"Update":    s.Update(ctx, func(store.Tx) error { return nil }),
		"Release":   s.Release(ctx),
		"DropBatch": s.DropBatch(ctx, 1),
		"Crawling":  s.Crawling(ctx, 1),
		"GiveBack":  s.GiveBack(ctx, 1, nil),
		"Pause":     s.Pause(ctx, "host", time.Second),
	} {
		if !errors.Is(err, store.ErrClosed) {
			t.Errorf("%s returned %v", call, err)
		}
	}
}
