package engine

import (
	"context"
	"errors"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/engine/download"
)

// fleetPoll is how often a worker on a shared store looks at what the others do.
const fleetPoll = 250 * time.Millisecond

// errLeaderless ends a follower's work, so that it may try to lead.
var errLeaderless = errors.New("the spider has no leader")

// roleHasEnded reports whether a worker on a shared store is to take a role anew.
func roleHasEnded(err error) bool {
	return errors.Is(err, store.ErrLost) || errors.Is(err, errLeaderless)
}

// joinFleet checks the job. On a shared store it also makes this worker one of the spider's.
func joinFleet(ctx context.Context, s store.Store, job *Job) (leave func(), err error) {
	if err := job.validate(); err != nil {
		return nil, err
	}
	if shared, ok := s.(store.Shared); ok {
		return shared.Join(ctx, job.fleetRules())
	}
	return func() {}, nil
}

// A fleetWatch keeps a worker's shares and pauses up to date.
type fleetWatch struct {
	store  store.Shared
	role   role
	shares *download.Shares
}

// run calls changed after each look, until ctx ends or the worker must take a role anew.
func (w *fleetWatch) run(ctx context.Context, changed func()) error {
	for {
		if err := duration.Sleep(ctx, fleetPoll); err != nil {
			return err
		}
		if err := w.look(ctx); err != nil {
			return err
		}
		changed()
	}
}

func (w *fleetWatch) look(ctx context.Context) error {
	fleet, err := w.store.Fleet(ctx)
	switch {
	case err != nil:
		return err
	case fleet.Rank < 0:
		return store.ErrLost
	case !fleet.HasLeader && w.role == asFollower:
		return errLeaderless
	}
	now := time.Now()
	for host, left := range fleet.Pauses {
		download.PauseHost(host, now.Add(left))
	}
	w.shares.Observe(now, fleet.Rank, fleet.Size)
	return nil
}
