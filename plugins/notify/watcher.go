package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

const (
	// The failure rate counts only above minFailures, since a few failures say nothing of a rate.
	minFailures = 10
	// An estimated finish is trusted once the batch has run for estimateWarmUp, or for
	// the time to its next slot divided by warmUpDivisor if that is shorter.
	estimateWarmUp = 5 * time.Minute
	warmUpDivisor  = 20
)

// An alert is one thing to tell. Alerts with the same id are told once. An id is made of
// times, since the numbers of batches and signals repeat after a store is put back from a backup.
type alert struct {
	id string
	// numberedID is the id that a recrawl of format 1 gave it, and since is the earliest that it can have been sent.
	numberedID string
	since      time.Time

	Kind   string `json:"kind"`
	Spider string `json:"spider,omitempty"`
	Batch  int    `json:"batch,omitempty"`
	Text   string `json:"text"`
}

// A watcher finds the alerts in signals.
type watcher struct {
	zone         *time.Location
	stallAfter   time.Duration
	failureRate  float64
	lastProgress map[extensions.Stream]progress
}

// A progress is how many tasks a batch has finished, and its elapsed time when that number last changed.
type progress struct {
	batch    int
	finished int64
	elapsed  time.Duration
}

// observe returns the alerts that a signal raises. The signal must have a status. Opened
// is when its batch was opened, or zero if that is not known.
func (w *watcher) observe(stream extensions.Stream, s *extensions.Signal, opened time.Time) (alerts []alert) {
	status := s.Status
	counts := status.Counts
	numberedStream := fmt.Sprintf("{%s %s}", stream.Store, stream.FirstName())
	// An alert is told once for each occasion. With opened as the occasion, it is told once for the batch.
	raise := func(kind string, occasion time.Time, format string, args ...any) {
		a := alert{Kind: kind, Spider: s.Spider, Batch: s.Batch, Text: fmt.Sprintf("recrawl: "+format, args...), since: occasion}
		a.id = fmt.Sprintln(stream.FirstName(), s.Batch, kind, occasion.UTC().Format(time.RFC3339Nano))
		a.numberedID = fmt.Sprintln(numberedStream, s.Batch, kind, s.Number)
		if s.Kind == extensions.Progress {
			a.numberedID = fmt.Sprintln(numberedStream, s.Batch, kind, "")
		}
		alerts = append(alerts, a)
	}
	name := fmt.Sprintf("batch %d of %s", s.Batch, s.Spider)
	switch {
	case s.Kind == extensions.SlotMissed:
		raise("slot_missed", status.Slot, "%s missed its slot of %s: %s.", s.Spider, w.show(status.Slot), status.Reason)
	case s.Kind == extensions.SpiderClosed && status.State == extensions.Held:
		raise("held", s.Time, "%s is held, with %d items.\n%s\nSee `recrawl diff %s`, then retry or accept it.",
			name, counts.Items, strings.Join(status.FailedChecks, "\n"), s.Spider)
	case s.Kind == extensions.SpiderClosed && status.State == extensions.Stopped:
		raise("stopped", s.Time, "%s was stopped after %d of %d tasks: %s", name, counts.Finished(), counts.Tasks, status.Reason)
	case s.Kind == extensions.Progress:
		idle, stalled := w.trackProgress(stream, s)
		if stalled {
			raise("stalled", opened, "%s has finished no task for %s, at %d of %d.",
				name, idle.Round(time.Second), counts.Finished(), counts.Tasks)
		}
		if w.failsTooOften(counts) {
			raise("failing", opened, "in %s, %d of %d tasks have failed so far. See `recrawl failed %s`.",
				name, counts.Failed, counts.Finished(), s.Spider)
		}
		if status.Overruns() && estimateIsTrusted(s) {
			raise("overrun", opened, "%s should finish at %s, after its next slot at %s.",
				name, w.show(status.EstimatedFinish), w.show(status.NextSlot))
		}
	}
	if s.Kind == extensions.SpiderClosed && status.GivenUp > 0 {
		raise("given_up", opened, "%s gave up on %d tasks, which have failed in too many batches to be tried again. See `recrawl failed %s`.",
			name, status.GivenUp, s.Spider)
	}
	return alerts
}

// trackProgress notes a batch's progress. It returns how long the batch has finished no task, and whether that is too long.
func (w *watcher) trackProgress(stream extensions.Stream, s *extensions.Signal) (idle time.Duration, stalled bool) {
	finished := s.Status.Counts.Finished()
	last, known := w.lastProgress[stream]
	unchanged := known && last.batch == s.Batch && last.finished == finished && last.elapsed <= s.Elapsed
	if !unchanged {
		w.lastProgress[stream] = progress{batch: s.Batch, finished: finished, elapsed: s.Elapsed}
		return 0, false
	}
	idle = s.Elapsed - last.elapsed
	return idle, idle >= w.stallAfter
}

func (w *watcher) failsTooOften(counts extensions.Counts) bool {
	allowed := w.failureRate * float64(counts.Finished())
	return counts.Failed > minFailures && float64(counts.Failed) > allowed
}

func estimateIsTrusted(s *extensions.Signal) bool {
	untilNextSlot := s.Status.NextSlot.Sub(s.Time)
	return s.Elapsed >= min(estimateWarmUp, untilNextSlot/warmUpDivisor)
}

func (w *watcher) show(t time.Time) string { return t.In(w.zone).Format("2006-01-02 15:04 MST") }
