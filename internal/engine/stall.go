package engine

import (
	"time"

	"github.com/recrawl/recrawl/internal/engine/frontier"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/engine/usercode"
)

// A stallWatch notices when a batch finishes no task, and finds out why.
type stallWatch struct {
	frontier *frontier.Frontier
	outage   *usercode.Outage

	// progress is the batch's tasks plus its finished ones, as of movedAt.
	progress int64
	movedAt  time.Time
}

// look returns the zero Wait if the batch has moved since the last look.
func (w *stallWatch) look(record *state.Record, now time.Time) state.Wait {
	if progress := record.Counts.Tasks + record.Counts.Finished(); progress != w.progress || w.movedAt.IsZero() {
		w.progress = progress
		w.movedAt = now
		return state.Wait{}
	}
	const longestCause = 500
	wait := state.Wait{Since: w.movedAt}
	if cause := w.outage.Current(); cause != nil {
		wait.Plugin = true
		wait.Cause = state.Clip(cause.Error(), longestCause)
	} else if host, cause := w.frontier.FailingHost(); cause != nil {
		wait.Host = host
		wait.Cause = state.Clip(cause.Error(), longestCause)
	}
	return wait
}
