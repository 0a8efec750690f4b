package delivery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/wake"
)

const (
	pollInterval = 200 * time.Millisecond
	// A subscriber that stays down is logged this often.
	complaintInterval = time.Minute
	// patientRestarts is how often a publication may start again and still count as progress.
	patientRestarts = 2
	// finishingPatience is how many times the usual patience a mirror gets to end a
	// publication, for which it may have to go through all of its copy.
	finishingPatience = 6
)

var failureBackoff = backoff.Policy{First: 40 * time.Millisecond, Limit: 3 * time.Second}

// A Relay runs a Feed for each subscriber in the background, so that none can
// hold up the crawl or another.
type Relay struct {
	journal       Journal
	cancel        context.CancelFunc
	closing       chan struct{}
	feeds         []*relayedFeed
	running       sync.WaitGroup
	leavesFailing bool
}

type relayedFeed struct {
	Feed
	progress wake.Signal
	failed   wake.Signal
	finished chan struct{}
	failure  atomic.Pointer[error]
	// settled says that the last step failed, or found nothing to deliver.
	settled atomic.Bool
}

// A Lag names a subscriber that is not up to date.
type Lag struct {
	Name   string
	Behind int64 // signals
	Cause  error
}

// StartRelay places new subscribers at the head of the journal and starts
// delivering. Delivery outlives ctx, until Close.
func StartRelay(ctx context.Context, journal Journal, subscribers map[string]extensions.Subscriber, log zerolog.Logger) (*Relay, error) {
	relay := &Relay{journal: journal, closing: make(chan struct{})}
	for _, name := range slices.Sorted(maps.Keys(subscribers)) {
		if _, err := journal.OpenCursor(ctx, name); err != nil {
			return nil, fmt.Errorf("place subscriber %s: %w", name, err)
		}
		relay.feeds = append(relay.feeds, &relayedFeed{
			Feed:     Feed{Name: name, Subscriber: subscribers[name], Journal: journal, Log: log.With().Str("plugin", name).Logger()},
			progress: wake.New(),
			failed:   wake.New(),
			finished: make(chan struct{}),
		})
	}
	ctx, relay.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for _, feed := range relay.feeds {
		relay.running.Go(func() { feed.run(ctx, relay.closing) })
	}
	return relay, nil
}

// run delivers until ctx ends, or until the subscriber is up to date after closing is closed.
func (f *relayedFeed) run(ctx context.Context, closing <-chan struct{}) {
	defer close(f.finished)
	failures := 0
	var complainedAt time.Time
	for {
		isLast := isClosed(closing)
		more, err := f.Step(ctx)
		f.settled.Store(err != nil || !more)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			failures++
			f.failure.Store(&err)
			f.failed.Wake()
			if time.Since(complainedAt) > complaintInterval {
				complainedAt = time.Now()
				f.Log.Warn().Err(err).Msg("signals were not delivered; they are kept and will be sent again")
			}
			_ = duration.Sleep(ctx, failureBackoff.Wait(failures)) // the next step sees that ctx has ended
		case more && f.repeated:
			// A mirror that keeps failing at one place makes no progress by starting again.
			if failures <= patientRestarts {
				f.progress.Wake()
			}
		case more:
			failures = 0
			f.failure.Store(nil)
			f.progress.Wake()
		case isLast:
			return
		default:
			select {
			case <-ctx.Done():
			case <-closing:
			case <-time.After(pollInterval):
			}
		}
	}
}

// LeaveFailing has Close wait for no subscriber that is failing.
func (r *Relay) LeaveFailing() { r.leavesFailing = true }

// IsSettled reports whether each subscriber was up to date or failing when it was last tried.
func (r *Relay) IsSettled() bool {
	return !slices.ContainsFunc(r.feeds, func(feed *relayedFeed) bool { return !feed.settled.Load() })
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Close waits for each subscriber to catch up, until it has made no progress
// for patience or ctx ends, and returns those that have not.
func (r *Relay) Close(ctx context.Context, patience time.Duration) []Lag {
	close(r.closing)
	caughtUp := make([]bool, len(r.feeds))
	var waiting sync.WaitGroup
	for i, feed := range r.feeds {
		waiting.Go(func() { caughtUp[i] = feed.await(ctx, patience, r.leavesFailing) })
	}
	waiting.Wait()
	r.cancel()
	r.running.Wait()

	var lags []Lag
	head, _ := r.journal.Head(context.WithoutCancel(ctx)) // only to say by how much
	for i, feed := range r.feeds {
		if caughtUp[i] {
			continue
		}
		lag := Lag{Name: feed.Name, Behind: max(0, head-feed.after), Cause: errors.New("it did not answer in time")}
		if failure := feed.failure.Load(); failure != nil {
			lag.Cause = *failure
		}
		lags = append(lags, lag)
	}
	return lags
}

func (f *relayedFeed) await(ctx context.Context, patience time.Duration, leavesFailing bool) (caughtUp bool) {
	var failed wake.Signal
	if leavesFailing {
		failed = f.failed
	}
	silences := 0
	for {
		select {
		case <-f.finished:
			return true
		case <-failed:
			if f.failure.Load() != nil {
				return false
			}
		case <-f.progress:
			silences = 0
		case <-time.After(patience):
			silences++
			if !f.finishing.Load() || silences == finishingPatience {
				return false
			}
		case <-ctx.Done():
			return false
		}
	}
}
