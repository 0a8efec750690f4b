package mongo

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/mongodb"
)

// These are MongoDB's own error labels and codes.
const (
	labelTransientTransaction = "TransientTransactionError"
	labelRetryableWrite       = "RetryableWriteError"
	labelUnknownCommit        = "UnknownTransactionCommitResult"

	codeNamespaceExists = 48
)

func hasCode(err error, codes ...int) bool {
	refusal, ok := errors.AsType[mongo.ServerError](err)
	return ok && slices.ContainsFunc(codes, refusal.HasErrorCode)
}

func hasLabel(err error, label string) bool {
	labelled, ok := errors.AsType[mongo.LabeledError](err)
	return ok && labelled.HasErrorLabel(label)
}

// transientCodes say that a node is starting, stopping or not the primary, or that a
// session was killed.
var transientCodes = []int{6, 7, 43, 89, 91, 134, 175, 189, 237, 251, 262, 9001, 10107, 11600, 11601, 11602, 13435, 13436}

// isTransient reports whether the same call may succeed later.
func isTransient(err error) bool {
	switch {
	case err == nil:
		return false
	case mongo.IsNetworkError(err), errors.As(err, new(topology.ServerSelectionError)), errors.As(err, new(topology.ConnectionError)):
		return true
	case hasLabel(err, labelTransientTransaction), hasLabel(err, labelRetryableWrite):
		return true
	default:
		return hasCode(err, transientCodes...)
	}
}

// retry repeats a call through write conflicts and elections, for up to outageLimit. It
// names the server in the server's own errors, and returns others as they are.
func (c *Cluster) retry(ctx context.Context, call func() error) error {
	started := time.Now()
	for failures := 1; ; failures++ {
		err := call()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		transient := isTransient(err)
		elapsed := time.Since(started)
		switch {
		case transient && elapsed < outageLimit:
			time.Sleep(retryBackoff(elapsed).Wait(failures))
		case transient || errors.As(err, new(mongo.ServerError)):
			return mongodb.Explain(c.uri, err)
		default:
			return err
		}
	}
}

// retryBackoff keeps each wait a small part of the time that a call has been failing. Most
// failures are write conflicts, where a worker that waited longer would keep losing to others.
func retryBackoff(elapsed time.Duration) backoff.Policy {
	const first = 2500 * time.Microsecond
	const limit = 90 * time.Millisecond
	return backoff.Policy{First: first, Limit: min(first+elapsed/36, limit)}
}
