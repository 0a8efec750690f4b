package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

const (
	// A few failures say nothing of a rate.
	minFailures = 10
	// An estimate is believed after this long, or a twentieth of the time to the next slot.
	settledAfter = 5 * time.Minute
)

// An alert is one thing to tell. Alerts with the same id are told once.
type alert struct {
	id     string
	Kind   string `json:"kind"`
	Spider string `json:"spider,omitempty"`
	Batch  int    `json:"batch,omitempty"`
	Text   string `json:"text"`
}

// A watcher finds the alerts in signals.
type watcher struct {
	zone        *time.Location
	stallAfter  time.Duration
	failureRate float64
	moving      map[extensions.Stream]movement
}

// A movement is when a batch last finished a task, in its own elapsed time.
type movement struct {
	batch    int
	finished int64
	at       time.Duration
}

func (w *watcher) see(stream extensions.Stream, s *extensions.Signal) (alerts []alert) {
	status, counts := s.Status, s.Status.Counts
	raise := func(kind string, occasion any, format string, args ...any) {
		id := fmt.Sprintln(stream, s.Batch, kind, occasion)
		alerts = append(alerts, alert{id, kind, s.Spider, s.Batch, fmt.Sprintf("recrawl: "+format, args...)})
	}
	name := fmt.Sprintf("batch %d of %s", s.Batch, s.Spider)
	switch {
	case s.Kind == extensions.SlotMissed:
		raise("slot_missed", s.Number, "%s missed its slot of %s: %s.", s.Spider, w.show(status.Slot), status.Reason)
	case s.Kind == extensions.SpiderClosed && status.State == extensions.Held:
		raise("held", s.Number, "%s is held, with %d items.\n%s\nSee `recrawl diff %[4]s`, then retry or accept it.",
			name, counts.Items, strings.Join(status.FailedChecks, "\n"), s.Spider)
	case s.Kind == extensions.SpiderClosed && status.State == extensions.Stopped:
		raise("stopped", s.Number, "%s was stopped after %d of %d tasks: %s", name, counts.Finished(), counts.Tasks, status.Reason)
	case s.Kind == extensions.Progress:
		last, known := w.moving[stream]
		if !known || last.batch != s.Batch || last.finished != counts.Finished() {
			w.moving[stream] = movement{s.Batch, counts.Finished(), s.Elapsed}
		} else if idle := s.Elapsed - last.at; idle >= w.stallAfter {
			raise("stalled", "", "%s has finished no task for %s, at %d of %d.", name, idle.Round(time.Second), counts.Finished(), counts.Tasks)
		}
		if counts.Failed > minFailures && float64(counts.Failed) > w.failureRate*float64(counts.Finished()) {
			raise("failing", "", "in %s, %d of %d tasks have failed so far. See `recrawl failed %s`.", name, counts.Failed, counts.Finished(), s.Spider)
		}
		if status.Overruns() && s.Elapsed >= min(settledAfter, status.NextSlot.Sub(s.Time)/20) {
			raise("overrun", "", "%s should finish at %s, after its next slot at %s.", name, w.show(status.EstimatedFinish), w.show(status.NextSlot))
		}
	}
	return alerts
}

func (w *watcher) show(t time.Time) string { return t.In(w.zone).Format("2006-01-02 15:04 MST") }
