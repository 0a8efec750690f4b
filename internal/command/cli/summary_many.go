package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/spider"
)

// statusesFromBest orders the exit statuses. A spider that could not run is worse off than one whose batch is held.
var statusesFromBest = []int{0, exitNotDone, exitError, exitUsage, exitInterrupted}

var turnColumns = []string{"spider", "batch", "state", "elapsed", "pages", "failed", "items", "next"}

// A verdict is how a turn ended.
type verdict struct {
	state string
	// status is what `run` of this spider alone would have exited with.
	status        int
	problem, next string
}

func (v verdict) isTrouble() bool { return v.status != 0 && v.status != exitInterrupted }

func (s *session) judge(t *turn) verdict {
	command := func(verb string) string { return s.suggest("%s %s", verb, t.name) }
	r := &t.summary.Record
	interrupted := errors.Is(t.err, context.Canceled)
	switch {
	case !t.started || interrupted && r.Number == 0:
		return verdict{"not started", exitInterrupted, "", command("run")}
	case t.err != nil && !interrupted:
		return s.judgeError(t)
	case r.State == batch.Running:
		return verdict{"interrupted", exitInterrupted, "", command("run")}
	case r.State == batch.Stopped:
		return verdict{"stopped", exitNotDone, r.Reason, command("retry")}
	case r.State == batch.Held && r.Counts.Failed > 0:
		return verdict{"held", exitNotDone, strings.Join(r.FailedChecks, "\n"), command("failed")}
	case r.State == batch.Held && s.canRepair(r):
		return verdict{"held", exitNotDone, strings.Join(r.FailedChecks, "\n"), command("repair")}
	case r.State == batch.Held:
		return verdict{"held", exitNotDone, strings.Join(r.FailedChecks, "\n"), command("try")}
	case len(t.summary.Lagging) > 0:
		lag := t.summary.Lagging[0]
		problem := fmt.Sprintf("%s is behind by %s signals: %s", lag.Name, humanize.Comma(lag.Behind), firstLine(lag.Cause.Error()))
		return verdict{"done", 0, problem, s.suggest("plugins")}
	case t.rejected != "":
		return verdict{"done", 0, t.rejected, s.suggest("plugins")}
	case r.Counts.Failed > 0:
		return verdict{"done", 0, "", command("failed")}
	default:
		return verdict{state: "done"}
	}
}

func (s *session) judgeError(t *turn) verdict {
	problem := t.err.Error()
	switch {
	case errors.As(t.err, new(*config.Error)):
		return verdict{"faulty", exitUsage, problem, s.suggest("check")}
	case errors.As(t.err, new(*batch.LedError)):
		return verdict{"locked", exitError, problem, s.suggest("batches %s", t.name)}
	case errors.As(t.err, new(*sqlitefile.DamagedError)):
		return verdict{"damaged", exitError, problem, "put its file back from a backup"}
	default:
		return verdict{"error", exitError, problem, "mend it, then " + s.suggest("run %s", t.name)}
	}
}

// summarizeMany prints a row for each turn and then the problems. It returns the error that
// gives the worst of their exit statuses.
func (s *session) summarizeMany(ctx context.Context, turns []*turn) error {
	verdicts := make([]verdict, len(turns))
	for i, t := range turns {
		verdicts[i] = s.judge(t)
	}
	err := s.list(export.Table, turnColumns, "", func(add addRow) error {
		for i, t := range turns {
			if err := add(turnRow(t, verdicts[i])); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.printf("")
	worst := 0
	for i, v := range verdicts {
		worst = max(worst, slices.Index(statusesFromBest, v.status))
		for line := range strings.Lines(v.problem) {
			s.printf("%s: %s", turns[i].name, strings.TrimRight(line, "\n"))
		}
	}
	s.printf("%s: %s.", plural(int64(len(turns)), "spider"), strings.TrimPrefix(moreCounts(countStates(verdicts)...), ", "))
	if worst == 0 {
		return nil
	}
	return cmp.Or[error](ctx.Err(), toldError(statusesFromBest[worst]))
}

// turnRow leaves the figures of a spider that has no batch empty.
func turnRow(t *turn, v verdict) spider.Fields {
	row := spider.NewFields("spider", t.name, "state", v.state, "next", v.next)
	r := &t.summary.Record
	if r.Number == 0 {
		return row
	}
	return row.Merge(spider.NewFields("batch", r.Number, "elapsed", r.Elapsed.Round(elapsedPrecision).String(),
		"pages", r.Counts.Finished(), "failed", r.Counts.Failed, "items", r.Counts.Items))
}

// countStates counts the verdicts of each state, in the order in which the states first appear.
func countStates(verdicts []verdict) (counts []count) {
	for _, v := range verdicts {
		at := slices.IndexFunc(counts, func(c count) bool { return c.what == v.state })
		if at < 0 {
			at = len(counts)
			counts = append(counts, count{what: v.state})
		}
		counts[at].number++
	}
	return counts
}

// A toldError is the exit status of a command that has already said what went wrong.
type toldError int

func (e toldError) Error() string { return fmt.Sprint("exit status ", int(e)) }
