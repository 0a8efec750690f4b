package engine

import (
	"context"
	"errors"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/base/wake"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/frontier"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/engine/usercode"
)

// queuePoll is how often a worker alone looks for tasks that it was not told of.
const queuePoll = time.Second

// A role is what a worker does for a batch. Both fetch pages. The leader also reads the
// task source, resolves deferred links, reports progress and closes the batch.
type role int

const (
	asLeader role = iota
	asFollower
)

// errComplete ends a crawl that has no task left.
var errComplete = errors.New("no task is left")

// A storeError that is met on a task's behalf ends the crawl, and not the task.
type storeError struct{ error }

// A crawl is one worker's time on one batch.
type crawl struct {
	store      store.Store
	job        *Job
	writer     *state.Writer
	role       role
	downloader *download.Downloader
	cache      *state.PageCache
	secrets    *secret.Set
	// Either may be nil.
	keeper *pageKeeper
	reuser *pageReuser
	// firstName is the spider's name before any rename.
	firstName string
}

// runCrawl works on a running batch until that ends, or ctx does.
func runCrawl(ctx context.Context, s store.Store, job *Job, writer *state.Writer, as role) error {
	// The last crawl may have failed to give its tasks back.
	if err := s.Release(ctx); err != nil {
		return err
	}
	// The batch's days are the same for every worker, and after a restart.
	ctx = template.WithOpened(ctx, writer.Joined.Day())
	ctx = usercode.WithBatch(ctx, writer.Joined.Number)
	options := job.downloadOptions(writer.Joined.Spider, writer.Joined.Number)
	if err := rememberRefusals(ctx, s, &options); err != nil {
		return err
	}
	if shared, ok := s.(store.Shared); ok {
		if err := shared.Crawling(ctx, writer.Joined.Number); err != nil {
			return err
		}
		defer func() { _ = shared.Crawling(ctx, 0) }() // or else the next renewal of the lease says so
		options.SharePause = sharePause(shared)
	}
	cache, err := state.OpenPageCache(ctx, s)
	if err != nil {
		return err
	}
	firstName, err := state.FirstName(ctx, s)
	if err != nil {
		return err
	}
	downloader, err := download.New(options)
	if err != nil {
		return err
	}
	defer downloader.Close()
	c := &crawl{store: s, job: job, writer: writer, role: as, downloader: downloader, cache: cache, secrets: options.Client.Secrets}
	c.firstName = firstName
	c.keeper = newPageKeeper(ctx, s, job, &writer.Joined, downloader)
	c.reuser = newPageReuser(ctx, s, job, &writer.Joined, cache)
	return c.end(ctx, c.run(ctx))
}

func sharePause(s store.Shared) func(context.Context, string, time.Duration) error {
	return func(ctx context.Context, host string, wait time.Duration) error {
		if err := s.Pause(ctx, host, wait); err != nil {
			return storeError{err}
		}
		return nil
	}
}

// end stops or closes the batch, if the cause of the crawl's end asks for that.
func (c *crawl) end(ctx context.Context, cause error) error {
	err := cause
	if stop, ok := errors.AsType[usercode.StopError](cause); ok {
		err = c.writer.Stop(ctx, c.secrets.Mask(stop.Error()), stop.AtLimit)
	} else if errors.Is(cause, errComplete) && c.role == asLeader {
		err = c.writer.Close(ctx, c.job.Checks)
	}
	if errors.Is(err, state.ErrEnded) || errors.Is(err, errComplete) {
		return nil
	}
	return err
}

// run returns why it ended, once all that it started has stopped and all that was
// finished is committed.
func (c *crawl) run(parent context.Context) error {
	var watch *fleetWatch
	if shared, ok := c.store.(store.Shared); ok {
		watch = &fleetWatch{store: shared, role: c.role, shares: &c.downloader.Shares}
		if err := watch.look(parent); err != nil {
			return err
		}
	}
	// A batch that reads kept pages logs in only once it has to ask the site.
	if !c.writer.Joined.Complete() && c.reuser == nil {
		if err := c.downloader.EnsureLogin(parent); err != nil {
			return err
		}
	}

	ctx, abort := context.WithCancelCause(usercode.WithOutage(parent))
	defer abort(nil)
	goroutines := newPool(ctx)
	p := c.assemble(ctx, abort, goroutines)
	// Any loop that fails ends the crawl.
	start := func(loop func(context.Context) error) {
		goroutines.run(func() {
			if err := loop(ctx); err != nil {
				abort(err)
			}
		})
	}
	start(p.frontier.Feed)
	if watch != nil {
		start(func(ctx context.Context) error { return watch.run(ctx, p.frontier.SharesChanged) })
	}
	if c.role == asLeader {
		start(p.seeder.run)
		start(p.resolver.run)
	}
	if c.role == asLeader && c.writer.Joined.Reuse.ArchiveLeft {
		start(func(ctx context.Context) error {
			select {
			case <-ctx.Done():
				return nil
			case <-p.committer.archiveDue:
				return c.reuser.queueArchive(ctx, c.writer, p.frontier.Expect)
			}
		})
	}
	abort(p.committer.run(ctx))
	goroutines.wait()
	return c.finish(parent, p.committer, context.Cause(ctx))
}

// finish commits what is left, unless the cause forbids that, and gives the claimed tasks back.
func (c *crawl) finish(parent context.Context, committer *committer, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), commitGrace)
	defer cancel()
	_, stopping := errors.AsType[usercode.StopError](cause)
	interrupted := parent.Err() != nil
	if stopping || interrupted || errors.Is(cause, errLeaderless) {
		if _, err := committer.commit(ctx, committer.buffer.take()); err != nil && !interrupted {
			cause = err
		}
	}
	if err := c.store.Release(ctx); err != nil {
		c.job.Log.Warn().Err(err).Msg("could not give back the claimed tasks")
	}
	return cause
}

// parts are the loops of a crawl.
type parts struct {
	frontier  *frontier.Frontier
	seeder    *seeder
	resolver  *resolver
	committer *committer
}

// assemble joins the parts. Tasks go from the seeder to the store, then by the
// frontier to the visitor, and as outcomes by the buffer to the committer.
func (c *crawl) assemble(ctx context.Context, abort context.CancelCauseFunc, goroutines *pool) parts {
	joined := &c.writer.Joined
	options := c.job.extractOptions(joined.Spider, joined.Number)
	options.Opened = joined.Day()
	options.FirstName = c.firstName
	extractor := extract.New(options)
	if c.reuser != nil {
		c.reuser.extractor = extractor
	}
	scope := newScope(c.store, c.job, joined)
	outcomes := &outcomeBuilder{
		extractor: extractor, scope: scope, secrets: c.secrets, batch: joined,
		files:   &fileFetcher{job: c.job, store: c.store, batch: joined.Number, downloader: c.downloader},
		novelty: &state.Novelty{Store: c.store, Batch: joined},
	}
	buffer := newBuffer()
	visitor := &visitor{
		batch: joined, cache: c.cache, downloader: c.downloader, extractor: extractor, outcomes: outcomes, buffer: buffer,
		slots: download.NewSlots(c.job.Concurrency, c.job.isElastic()), working: make(download.Semaphore, c.job.Concurrency),
		goroutines: goroutines, abort: abort, retries: c.job.Retries, log: c.job.Log, keeper: c.keeper, reuser: c.reuser,
	}
	poll := queuePoll
	if _, isShared := c.store.(store.Shared); isShared {
		poll = fleetPoll
	}
	visitor.frontier = frontier.New(frontier.Options{
		Queue:        &queue{store: c.store, cache: c.cache, batch: joined, spider: c.job.Spider, extractor: extractor},
		PollInterval: poll, MaxTasks: state.PagesLeft(joined, c.job.MaxPages),
		PerHost:    func(host string) int { return c.downloader.Pace(host).AtOnce },
		HasShare:   c.downloader.HasShare,
		IsHeldUp:   func(host string) bool { return visitor.slots.IsLate(host) || c.downloader.IsHeldUp(host) },
		StartLane:  func(lane *frontier.Lane) { visitor.startLane(ctx, lane) },
		RetryDelay: c.job.RetryDelay, GiveUpAfter: c.job.GiveUpAfter, Log: c.job.Log,
	})
	committer := &committer{
		store: c.store, job: c.job, writer: c.writer, role: c.role,
		buffer: buffer, frontier: visitor.frontier, scope: scope, workDue: wake.New(), archiveDue: wake.New(), keeper: c.keeper,
		stall: stallWatch{frontier: visitor.frontier, outage: usercode.OutageOf(ctx)},
	}
	return parts{
		frontier: visitor.frontier, committer: committer,
		resolver: &resolver{writer: c.writer, outcomes: outcomes, committer: committer, working: visitor.working},
		seeder: &seeder{
			job: c.job, writer: c.writer, secrets: c.secrets, fetcher: sessionFetcher{c.downloader},
			queued: visitor.frontier.Expect, ended: buffer.due.Wake,
		},
	}
}
