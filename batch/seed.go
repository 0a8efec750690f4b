package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

const (
	seedChunk      = 5000
	seedLinger     = 50 * time.Millisecond
	maxSourceDelay = 30 * time.Second
)

// A seeder is the Queue that a spider's Start fills.
type seeder struct {
	ctx context.Context
	*runner

	mu      sync.Mutex
	rows    []TaskRow
	size    int
	firsts  map[string]fetch.Trust // hosts of rows
	timer   *time.Timer
	added   int
	failure error // of the store
}

// seed reads the task source to its end, from its start after each failure.
func (r *runner) seed(ctx context.Context) error {
	s := &seeder{ctx: ctx, runner: r, firsts: map[string]fetch.Trust{}}
	var downSince time.Time
	for failures := 1; ; failures++ {
		s.added = 0
		err := safely(func() error { return r.job.Spider.Start(ctx, s) })
		if storeErr := s.flush(err == nil && ctx.Err() == nil); storeErr != nil || err == nil {
			return storeErr
		}
		if s.added > 0 {
			downSince, failures = time.Time{}, 1
		}
		downSince = cmp.Or(downSince, time.Now())
		if errors.Is(err, spider.ErrFatal) {
			return stopError{err}
		}
		if time.Since(downSince) >= r.job.GiveUpAfter {
			return stopError{fmt.Errorf("the task source failed for %s: %w", r.job.GiveUpAfter, err)}
		}
		wait := r.job.backoff(failures, maxSourceDelay)
		r.job.Log.Warn().Err(err).Stringer("retry_in", wait.Round(time.Millisecond)).Msg("the task source failed")
		if err := duration.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func (s *seeder) Add(t spider.Task) error {
	q, row := firstTask(t, s.secrets)
	s.mu.Lock()
	s.rows, s.size = append(s.rows, row), s.size+len(row.Data)
	s.firsts[row.Host] |= q.Trust
	if len(s.rows) == 1 {
		s.timer = time.AfterFunc(seedLinger, func() { _ = s.Flush() }) // the next Add reports a failure
	}
	due := len(s.rows) >= seedChunk || s.size >= ScanBytes || s.failure != nil
	s.mu.Unlock()
	if due {
		return s.Flush()
	}
	return nil
}

func (s *seeder) Flush() error { return s.flush(false) }

func (s *seeder) flush(last bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	if s.failure = cmp.Or(s.failure, s.ctx.Err()); s.failure != nil || len(s.rows) == 0 && !last {
		return s.failure
	}
	var added int
	_, s.failure = work(s.ctx, s.store, &s.record, func(l *ledger) (err error) {
		if added, err = l.AddTasks(l.record.Number, s.rows); err != nil {
			return err
		}
		l.record.Counts.Tasks += int64(added)
		l.record.FirstsLeft += int64(added)
		l.record.SourceDone = l.record.SourceDone || last
		return addHosts(l, s.firsts)
	})
	if s.failure != nil {
		return s.failure
	}
	s.frontier.expect(s.rows)
	s.rows, s.size, s.added = s.rows[:0], 0, s.added+added
	clear(s.firsts)
	if last {
		s.group.hurry()
	}
	return nil
}

func addHosts(l *ledger, hosts map[string]fetch.Trust) error {
	additions := make(map[string]*fetch.Trust, len(hosts))
	for host, trust := range hosts {
		additions[host] = &trust
	}
	return addValues(l, l.record.Number, hostPrefix, additions, func(sum, more *fetch.Trust) { *sum |= *more })
}
