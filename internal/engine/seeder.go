package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

const (
	// First tasks are stored when there are seedChunk of them, or seedLinger after the earliest.
	seedChunk      = 5000
	seedLinger     = 50 * time.Millisecond
	maxSourceDelay = 30 * time.Second
)

// A seeder reads a spider's task source into the store.
type seeder struct {
	job     *Job
	writer  *state.Writer
	secrets *secret.Set
	fetcher spider.Fetcher
	// queued is called with the tasks that have been stored, and ended after the last.
	queued func([]store.TaskRow)
	ended  func()
}

// run reads the source to its end, from its start after each failure.
func (s *seeder) run(ctx context.Context) error {
	if s.writer.Joined.SourceDone {
		return nil
	}
	var downSince time.Time
	for failures := 1; ; failures++ {
		queue := &seedQueue{Fetcher: s.fetcher, ctx: ctx, seeder: s, hosts: map[string]fetch.Trust{}}
		sourceErr := usercode.Recover(func() error { return s.start(ctx, queue) })
		if err := queue.flush(sourceErr == nil); err != nil {
			return err
		}
		if sourceErr == nil {
			s.ended()
			return s.writer.DropEarlierFirstTasks(context.WithoutCancel(ctx))
		}
		if stop, ok := errors.AsType[usercode.StopError](sourceErr); ok {
			return stop
		}
		if errors.Is(sourceErr, spider.ErrFatal) {
			return usercode.StopError{Reason: sourceErr}
		}
		// A source that gets further each time is not down.
		if downSince.IsZero() || queue.added > 0 {
			downSince = time.Now()
			failures = 1
		}
		if time.Since(downSince) >= s.job.GiveUpAfter {
			return usercode.StopError{Reason: fmt.Errorf("the task source failed for %s: %w", s.job.GiveUpAfter, sourceErr)}
		}
		wait := backoff.Policy{First: s.job.RetryDelay, Limit: maxSourceDelay}.Wait(failures)
		s.job.Log.Warn().Err(sourceErr).Stringer("retry_in", wait.Round(time.Millisecond)).Msg("the task source failed")
		if err := duration.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// start adds the first tasks: those of the source, or those that a reparse takes from an earlier batch.
func (s *seeder) start(ctx context.Context, queue *seedQueue) error {
	if s.writer.Joined.Reuse.TasksFrom == 0 {
		return s.job.Spider.Start(ctx, queue)
	}
	for task, err := range s.writer.EarlierFirstTasks(ctx) {
		if err != nil {
			return err
		}
		row, err := task.Encode()
		if err != nil {
			return err
		}
		if err := queue.addRow(row, task.Trust); err != nil {
			return err
		}
	}
	return nil
}

// A sessionFetcher logs in before it fetches, unless that has been done.
type sessionFetcher struct{ downloader *download.Downloader }

func (f sessionFetcher) Fetch(ctx context.Context, task spider.Task) (*spider.Response, error) {
	if err := f.downloader.EnsureLogin(ctx); err != nil {
		return nil, err
	}
	return f.downloader.Fetch(ctx, task)
}

// A seedQueue is the spider.Queue of one call of Start.
type seedQueue struct {
	spider.Fetcher
	ctx    context.Context
	seeder *seeder

	mu    sync.Mutex // held while storing; guards the rest
	rows  []store.TaskRow
	size  int
	hosts map[string]fetch.Trust // of rows
	timer *time.Timer
	added int
	// failure is the store's. No task is taken after one.
	failure error
}

func (q *seedQueue) Add(given spider.Task) error {
	task, row := state.NewFirstTask(given, q.seeder.secrets)
	return q.addRow(row, task.Trust)
}

func (q *seedQueue) addRow(row store.TaskRow, trust fetch.Trust) error {
	q.mu.Lock()
	q.rows = append(q.rows, row)
	q.size += len(row.Data)
	q.hosts[row.Host] |= trust
	if len(q.rows) == 1 {
		q.timer = time.AfterFunc(seedLinger, func() { _ = q.Flush() }) // the next Add reports a failure
	}
	due := len(q.rows) >= seedChunk || q.size >= store.ScanBytes || q.failure != nil
	q.mu.Unlock()
	if due {
		return q.Flush()
	}
	return nil
}

func (q *seedQueue) Flush() error { return q.flush(false) }

// flush with last set also records that the source has no more tasks.
func (q *seedQueue) flush(last bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.timer != nil {
		q.timer.Stop()
	}
	if q.failure == nil {
		q.failure = q.ctx.Err()
	}
	if q.failure != nil || len(q.rows) == 0 && !last {
		return q.failure
	}
	added, err := q.seeder.writer.AddFirstTasks(q.ctx, q.rows, q.hosts, last)
	if err != nil {
		q.failure = err
		return err
	}
	q.seeder.queued(q.rows)
	q.added += added
	q.rows = q.rows[:0]
	q.size = 0
	clear(q.hosts)
	return nil
}
