package fetch

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

// A Sender sends one request, as Client.Do does.
type Sender func(context.Context, *Request) (*Response, error)

// Follow sends a request and follows its redirects.
func Follow(ctx context.Context, request *Request, send Sender) (*Response, error) {
	for {
		response, err := send(ctx, request)
		if err != nil {
			return nil, err
		}
		if request, err = response.Redirect(request); request == nil {
			return response, err
		}
		response.Release()
	}
}

// Get is Follow for a document outside the queue: it returns only a success, and
// waits and tries again after a failure that may pass.
func Get(ctx context.Context, request *Request, send Sender, retries int, backoff func(failures int) time.Duration) (*Response, error) {
	for failures := 1; ; failures++ {
		response, err := Follow(ctx, request, send)
		wait := backoff(failures)
		switch {
		case err != nil:
		case response.OK():
			return response, nil
		case response.Status == http.StatusNotFound || response.Status == http.StatusGone:
			err = Permanent(fmt.Errorf("%w: %w", spider.ErrGone, StatusError(response.Status)))
		default:
			err, wait = StatusError(response.Status), max(wait, min(response.RetryAfter(), time.Minute))
		}
		if IsPermanent(err) || failures > retries {
			return nil, fmt.Errorf("%s: %w", secret.Address(request.URL), err)
		}
		if err := duration.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}
