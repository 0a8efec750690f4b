package mongo

import (
	"context"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/recrawl/recrawl/internal/base/mongodb"
)

func hasCode(err error, codes ...int) bool {
	refusal, ok := errors.AsType[mongo.ServerError](err)
	return ok && slices.ContainsFunc(codes, refusal.HasErrorCode)
}

func hasLabel(err error, label string) bool {
	labelled, ok := errors.AsType[mongo.LabeledError](err)
	return ok && labelled.HasErrorLabel(label)
}

// passingCodes say that a node is starting, stopping or not the primary, or that a
// session was killed.
var passingCodes = []int{6, 7, 43, 89, 91, 134, 175, 189, 237, 251, 262, 9001, 10107, 11600, 11601, 11602, 13435, 13436}

func isPassing(err error) bool {
	return mongo.IsNetworkError(err) || errors.As(err, new(topology.ServerSelectionError)) || errors.As(err, new(topology.ConnectionError)) ||
		hasCode(err, passingCodes...) || hasLabel(err, "TransientTransactionError") || hasLabel(err, "RetryableWriteError")
}

// patiently repeats a call through an election. It names the server in the
// server's own errors, and passes others on.
func (c *Cluster) patiently(ctx context.Context, call func() error) error {
	for started := time.Now(); ; {
		err := call()
		switch passing := isPassing(err); {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case passing && time.Since(started) < outageLimit:
			// Rivals for a spider's turn must not ask in step.
			time.Sleep(time.Millisecond + mathrand.N(4*time.Millisecond+min(time.Since(started)/16, 200*time.Millisecond)))
		case passing || errors.As(err, new(mongo.ServerError)):
			return mongodb.Explain(c.uri, err)
		default:
			return err
		}
	}
}
