// Package spider says what a crawl is made of: tasks, responses and items, and
// the selectors that read one into the others. Package batch runs a Spider.
package spider

import (
	"context"
	"errors"
)

// A Spider gives the first tasks of a batch and turns each page into items and
// more tasks.
type Spider interface {
	// Start adds the first tasks and returns when there are no more. After an
	// error or a kill it is called again, and tasks added twice count once.
	Start(ctx context.Context, queue Queue) error

	// Parse reads one page that answered with a 2xx status. It is called from
	// several goroutines. An error or a panic fails that task alone, and
	// nothing of its Result is kept.
	Parse(ctx context.Context, page *Response) (Result, error)
}

// A Queue takes the first tasks of a batch.
type Queue interface {
	// Add takes a task. Tasks are stored in chunks, shortly after.
	Add(task Task) error
	// Flush returns once every task added so far is stored.
	Flush() error
}

// A Fetcher gets a document that lists tasks, such as a sitemap, with the
// spider's headers, cookies, proxies, limits and retries. The Queue of a spider
// that runs in process is one.
type Fetcher interface {
	// Fetch follows redirects. Its error is ErrGone for a 404 or 410.
	Fetch(ctx context.Context, task Task) (*Response, error)
}

// A Versioned spider promises the same Result for the same page and task as
// long as its version stays the same, so unchanged pages are not parsed again.
type Versioned interface {
	// Version identifies the code that parses the given page rule. An empty
	// version promises nothing.
	Version(page string) string
}

// A Preparer completes a task each time it leaves the queue, so that an edited
// setting also holds for tasks that were queued before the edit.
type Preparer interface {
	Prepare(task *Task)
}

// A FailureHandler hears of a task that failed for good. Its Result is stored
// with the failure, which still counts.
type FailureHandler interface {
	Failed(ctx context.Context, task Task, cause string) (Result, error)
}

// An Authenticator logs in before the first request, and again after Parse
// returns ErrRetry. Fetch follows redirects and keeps cookies.
type Authenticator interface {
	Login(ctx context.Context, fetch func(Task) (*Response, error)) error
}

// Errors that Parse may return, bare or wrapped.
var (
	// ErrRetry asks for another attempt, as for a ban page.
	ErrRetry = errors.New("unexpected page")
	// ErrGone makes the page count as a 404.
	ErrGone = errors.New("gone")
)

// ErrFatal stops the batch at once when an error of Start wraps it: trying again
// cannot help, as with a file that is not a task list.
var ErrFatal = errors.New("bad task source")
