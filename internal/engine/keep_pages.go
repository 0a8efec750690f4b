package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

func (j *Job) keepsPages() bool { return j.Keeper != nil && !j.DiscardPages }

// KeptPages returns the kept pages of a job that has a Keeper, as its settings read them.
func KeptPages(ctx context.Context, s store.Store, job *Job) (*kept.Reader, error) {
	keeper, err := job.Keeper(ctx)
	if err != nil {
		return nil, err
	}
	secrets := secret.NewSealer(job.Secrets, job.Credentials)
	return keeper.Reader(ctx, s, kept.ReaderOptions{Secrets: secrets, Encoding: job.Encoding, MaxBody: job.MaxBody})
}

// withKeeper does some work on the job's kept pages, if it has any. No failure there stops a batch.
func withKeeper(ctx context.Context, job *Job, work func(*kept.Keeper) error) {
	if job.Keeper == nil {
		return
	}
	keeper, err := job.Keeper(ctx)
	if err == nil {
		err = work(keeper)
	}
	if err != nil && ctx.Err() == nil {
		job.Log.Warn().Err(err).Msg("cannot look after the kept pages; the batches are not harmed")
	}
}

// settlePages records how much the spider needs its pages, unless a batch is running. With
// tidy set, it also frees the room of those that have been replaced.
func settlePages(ctx context.Context, s store.Store, job *Job, tidy bool) {
	if !job.keepsPages() {
		return
	}
	withKeeper(ctx, job, func(keeper *kept.Keeper) error {
		newest, err := state.Find(ctx, s, state.Newest)
		if err != nil || newest.State == extensions.Running {
			return state.IgnoreNoBatch(err)
		}
		need := kept.NeedMost
		if newest.State == extensions.Done {
			need = kept.NeedLittle
		}
		if err := keeper.SetNeed(ctx, s, need); err != nil || !tidy {
			return err
		}
		return keeper.Tidy(ctx, s)
	})
}

// A pageKeeper keeps what a crawl's visits meet. A nil one keeps nothing.
type pageKeeper struct {
	writer     *kept.Writer
	downloader *download.Downloader
}

// newPageKeeper deletes the spider's pages instead, if the job asks for that.
func newPageKeeper(ctx context.Context, s store.Store, job *Job, batch *state.Record, downloader *download.Downloader) (k *pageKeeper) {
	var warning sync.Once
	options := kept.WriterOptions{
		Batch: batch.Number, Opened: batch.StartedAt, Reuses: batch.ReusesPages(), Secrets: secret.NewSealer(job.Secrets, job.Credentials),
	}
	options.OnFailure = func(err error) {
		if ctx.Err() == nil {
			warning.Do(func() {
				job.Log.Warn().Err(err).Msg("some pages are not kept, so a reparse would fetch them; the batch goes on")
			})
		}
	}
	withKeeper(ctx, job, func(keeper *kept.Keeper) error {
		if job.DiscardPages {
			return keeper.Discard(ctx, s)
		}
		writer, err := keeper.Writer(ctx, s, options)
		if err == nil {
			k = &pageKeeper{writer: writer, downloader: downloader}
		}
		return err
	})
	return k
}

func (k *pageKeeper) put(ctx context.Context, v *visit, met kept.Visit, body *kept.Body) {
	if k == nil {
		return
	}
	task := v.task
	met.ID = task.ID
	met.Task = task.Task.Task
	met.Depth = task.Depth
	met.Trust = task.Trust
	if met.URL == "" {
		met.URL = v.url
	}
	// The write may hold the pages of other visits, which an interruption must not lose.
	k.writer.Put(context.WithoutCancel(ctx), met, body, k.downloader.Cookies(met.URL))
}

// keepAnswer keeps a page as it was sent. Plain is its decompressed body, or nil if that is not at hand.
func (k *pageKeeper) keepAnswer(ctx context.Context, v *visit, response *fetch.Response, content uint64, plain []byte) {
	body := &kept.Body{Raw: response.Raw, Codings: response.Header["Content-Encoding"], Plain: response.Body}
	if plain != nil {
		body.Plain = func() ([]byte, error) { return plain, nil }
	}
	k.put(ctx, v, kept.Visit{Status: response.Status, Header: response.Header, Content: content}, body)
}

// keepRendered keeps a page as the browser left it.
func (k *pageKeeper) keepRendered(ctx context.Context, v *visit, page *spider.Response) {
	met := kept.Visit{URL: page.URL, Status: page.Status, Header: page.Header, Encoding: page.Encoding}
	met.Content = extract.HashBody(page.Body, page.Header)
	k.put(ctx, v, met, &kept.Body{Raw: page.Body, Plain: func() ([]byte, error) { return page.Body, nil }})
}

// keepUnmodified notes that the site answered 304, so that the body which is kept still stands.
func (k *pageKeeper) keepUnmodified(ctx context.Context, v *visit) {
	k.put(ctx, v, kept.Visit{Content: v.task.cached.BodyHash}, nil)
}

// keepAbsence notes a page that the site does not have or allow, so that a reparse need not ask again.
func (k *pageKeeper) keepAbsence(ctx context.Context, v *visit, cause error) {
	if v.request == nil {
		return
	}
	skip, isSkipped := errors.AsType[download.SkipError](cause)
	isGone := errors.Is(cause, spider.ErrGone) && fetch.StatusOf(cause) != 0
	if isSkipped || isGone {
		k.put(ctx, v, kept.Visit{IsGone: isGone, Skipped: string(skip)}, nil)
	}
}

func (k *pageKeeper) flush(ctx context.Context) {
	if k != nil {
		k.writer.Flush(ctx)
	}
}
