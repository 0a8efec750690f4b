package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/engine/download"
)

// maxEmptyPages ends an API whose Link header names a next page for ever.
const maxEmptyPages = 100

// An apiWalk reads the pages of an API once.
type apiWalk struct {
	*api
	downloader *download.Downloader
	to         *sink
	firstURL   string

	rows       int
	emptyPages int             // in a row
	seen       map[uint64]bool // the digests of pages
	// foundNext is set once an answer has had the path that `next` gives.
	foundNext bool
}

func (w *apiWalk) run(ctx context.Context) error {
	first, err := w.get(ctx, w.firstURL, w.firstPage)
	if err != nil {
		return err
	}
	isSettled := true
	if w.triesPageZero {
		if isSettled, err = w.readPageZero(ctx, first); err != nil {
			return err
		}
	}
	if err := w.readFrom(ctx, first); err != nil {
		return err
	}
	if !isSettled {
		// A failure that is still there after the other pages were read is a refusal.
		_, err = w.readPageZero(ctx, first)
	}
	return err
}

// readPageZero adds the rows of page 0, unless the API counts from 1 and so refuses
// it or gives page 1 again. isSettled is false after a failure that may pass.
func (w *apiWalk) readPageZero(ctx context.Context, pageOne *apiPage) (isSettled bool, err error) {
	url, err := w.pageURL(0, "")
	if err != nil {
		return false, err
	}
	page, err := w.get(ctx, url, 0)
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case fetch.IsUnreachable(err):
		return false, fmt.Errorf("%w; if this API counts from 1, set first_page = 1", err)
	case err != nil:
		return fetch.IsPermanent(err), nil
	case slices.EqualFunc(page.rows, pageOne.rows, w.makeSameRequest):
		return true, nil
	default:
		w.foundNext = w.foundNext || page.next.Exists()
		return true, w.addRows(page)
	}
}

// makeSameRequest compares two rows without the columns that may differ from answer to answer.
func (w *apiWalk) makeSameRequest(a, b gjson.Result) bool {
	for _, name := range w.to.needed {
		if !a.Get(name).Exists() || a.Get(name).Raw != b.Get(name).Raw {
			return a.Raw == b.Raw
		}
	}
	return len(w.to.needed) > 0 || a.Raw == b.Raw
}

// readFrom adds the rows of the first page and of all that follow it.
func (w *apiWalk) readFrom(ctx context.Context, page *apiPage) error {
	if w.next != "" && !w.foundNext && !page.next.Exists() {
		if sign := signOfMistypedNext(page, w.next, w.rows+len(page.rows)); sign != "" {
			return fatal("the API's first answer has nothing at next = %q, but it has %s; correct next", w.next, sign)
		}
	}
	for number := w.firstPage + 1; ; number++ {
		url, err := w.following(page, number)
		if err != nil {
			return err
		}
		// An API that ignores a page past the end gives the same rows again.
		digest := xxh3.HashString(page.list.Raw + page.next.Raw)
		if w.followsLinks() && len(page.rows) == 0 {
			digest = xxh3.HashString(url)
		}
		if w.seen[digest] {
			return nil
		}
		w.seen[digest] = true
		if err := w.addRows(page); err != nil {
			return err
		}
		if url == "" || w.followsLinks() && w.emptyPages == maxEmptyPages {
			return nil
		}
		if page, err = w.get(ctx, url, number); err != nil {
			return err
		}
	}
}

func (w *apiWalk) addRows(page *apiPage) error {
	w.emptyPages++
	for _, element := range page.rows {
		w.emptyPages = 0
		w.rows++
		if err := w.to.addJSON("api row "+strconv.Itoa(w.rows), element); err != nil {
			return err
		}
	}
	return nil
}

// get names a page in its errors by its number, since any part of its URL may be a token.
func (w *apiWalk) get(ctx context.Context, url string, number int) (*apiPage, error) {
	explain := func(err error) error { return fmt.Errorf("%s, page %d: %w", secret.Address(w.firstURL), number, err) }
	response, err := w.downloader.Get(ctx, &fetch.Request{URL: url, Trust: fetch.Own.Across(w.firstURL, url)})
	if cause := errors.Unwrap(err); cause != nil {
		// Get has put the page's address before the cause.
		err = cause
	}
	if err != nil {
		return nil, explain(err)
	}
	page, err := w.parse(response)
	if err != nil {
		return nil, explain(err)
	}
	return page, nil
}
