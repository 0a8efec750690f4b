package problem

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/stats"
)

const (
	defaultFailureRate = 0.05
	// fewestFailures must have failed before a running batch's rate says anything.
	fewestFailures = 5
	// A batch that finishes no task has stalled after knownStall if it is known what it waits for, and else after defaultStallAfter.
	knownStall        = 15 * time.Second
	defaultStallAfter = 10 * time.Minute
	// abandonedAfter is how long an open batch may go without a worker.
	abandonedAfter = 45 * time.Second
	// lateAfter is how long a slot may wait for its batch.
	lateAfter = time.Minute
	// A batch is oversized at oversizeFactor times its usual, and leastOversize above it.
	oversizeFactor = 5
	leastOversize  = 100
	// An estimated finish is trusted once the batch has run so long.
	estimateWarmUp = 5 * time.Minute
)

// A judge finds the problems of one spider's batches and schedule.
type judge struct {
	now         time.Time
	zone        *time.Location
	failureRate float64
	stallAfter  time.Duration
	// isFull says that max_running batches are being worked on, so that others must wait.
	isFull bool
}

func newJudge(c *config.Config, snapshots []*Snapshot, now time.Time) *judge {
	j := &judge{now: now, zone: c.Zone, failureRate: defaultFailureRate, stallAfter: defaultStallAfter}
	for _, p := range c.Plugins {
		if p.Use != config.NotifyPlugin {
			continue
		}
		if rate := p.Settings.Get("failure_rate"); rate.Exists() {
			j.failureRate = rate.Num
		}
		if after, err := duration.Parse(p.Settings.Text("stall_after")); err == nil {
			j.stallAfter = after
		}
	}
	working := 0
	for _, s := range snapshots {
		if s.Newest != nil && s.Newest.State == batch.Running && !j.isAbandoned(s.Newest) {
			working++
		}
	}
	j.isFull = working >= c.MaxRunning
	return j
}

func (j *judge) isAbandoned(r *batch.Record) bool {
	return j.now.Sub(latest(r.WorkedUntil, r.StartedAt)) > abandonedAfter
}

func (j *judge) show(t time.Time) string { return t.In(j.zone).Format("2006-01-02 15:04 MST") }

func (j *judge) problemsOf(s *Snapshot) (all []Problem) {
	for _, rule := range []func(*Snapshot, *Problem) bool{j.unpublished, j.stalled, j.failing, j.oversized, j.givenUp, j.late, j.overrun} {
		if p := (Problem{Spider: s.Config.Name}); rule(s, &p) {
			all = append(all, p)
		}
	}
	for _, account := range s.Config.Job.Accounts {
		if refusal, isRefused := s.Refusals[account.Name]; isRefused && refusal.Version == account.Version {
			all = append(all, Problem{
				Kind: Account, Spider: s.Config.Name, Subject: s.Config.Name + " " + account.Name, Since: refusal.At,
				Detail:   fmt.Sprintf("The account %s is set aside, since its login was refused: %s", account.Name, sentence(refusal.Cause)),
				NextStep: "Mend its password, or take it out of the config. Until then it is tried once a day.",
			})
		}
	}
	for _, p := range pluginProblems(s.Subscriptions) {
		p.Spider = s.Config.Name
		all = append(all, p)
	}
	return all
}

func (p *Problem) set(kind Kind, number int, since time.Time, format string, args ...any) bool {
	p.Kind = kind
	p.Batch = number
	p.Since = since
	p.Detail = fmt.Sprintf(format, args...)
	return true
}

// unpublished lasts until a later batch is done.
func (j *judge) unpublished(s *Snapshot, p *Problem) bool {
	r := s.Ended
	if r == nil || r.State == batch.Done {
		return false
	}
	if r.State == batch.Held {
		why := s.causes[r.Number].explainHeld(p, r, s.Config.Plugin == "")
		p.set(Held, r.Number, r.FinishedAt, "Batch %d is held: %s Failed checks: %s", r.Number, why, sentence(strings.Join(r.FailedChecks, "\n")))
	} else {
		p.advise("retry")
		if r.IsAtLimit() {
			p.NextStep = "Raise the limit or narrow the follows. To go on with it: " + p.NextStep
		}
		p.set(Stopped, r.Number, r.FinishedAt, "Batch %d was stopped after %s of %s tasks: %s",
			r.Number, humanize.Comma(r.Counts.Finished()), humanize.Comma(r.Counts.Tasks), sentence(r.Reason))
	}
	if s.Newest != r {
		p.Action = ""
		p.NextStep = fmt.Sprintf("Wait for batch %d, which is running.", s.Newest.Number)
	}
	return true
}

func (j *judge) stalled(s *Snapshot, p *Problem) bool {
	r := s.Newest
	if r == nil || r.State != batch.Running {
		return false
	}
	waited := j.now.Sub(r.Wait.Since)
	// A slow rate is no stall.
	patience := j.stallAfter
	if rate := s.Config.Job.Rate; rate > 0 {
		patience = max(patience, time.Duration(3/rate*float64(time.Second)))
	}
	switch {
	case j.isAbandoned(r):
		p.advise("run")
		p.NextStep = "Check that serve runs and can write to its database, or: " + p.NextStep
		return !j.isFull && p.set(Stalled, r.Number, latest(r.WorkedUntil, r.StartedAt), "Batch %d is open, but nothing is working on it.",
			r.Number)
	case r.Wait.Since.IsZero() || waited < min(knownStall, patience):
		return false
	case r.Wait.Plugin:
		p.Subject = CauseOf(r.Wait.Cause)
		p.NextStep = "Mend the plugin. The batch goes on once it is back."
		return p.set(Stalled, r.Number, r.Wait.Since, "The batch waits for a plugin that is down: %s", sentence(r.Wait.Cause))
	case r.Wait.Host != "":
		p.Subject = r.Wait.Host
		p.NextStep = "Check the site. Its tasks wait for it, until give_up_after."
		return p.set(Stalled, r.Number, r.Wait.Since, "The batch waits for the host %s, which fails: %s", r.Wait.Host, sentence(r.Wait.Cause))
	case waited < patience || (!r.SourceDone && r.Unfinished() == 0 && (s.Config.Job.FromQueue || s.Config.Upstream() != "")):
		return false
	default:
		p.advise("try")
		return p.set(Stalled, r.Number, r.Wait.Since, "Batch %d has finished no task since %s, at %s of %s.",
			r.Number, j.show(r.Wait.Since), humanize.Comma(r.Counts.Finished()), humanize.Comma(r.Counts.Tasks))
	}
}

func failsTooOften(r *batch.Record, rate float64) bool {
	tooFew := r.State == batch.Running && r.Counts.Failed < fewestFailures
	return !tooFew && float64(r.Counts.Failed) > rate*float64(r.Counts.Finished())
}

// failing is left out for a batch that is a problem already, by being held or stopped.
func (j *judge) failing(s *Snapshot, p *Problem) bool {
	for _, r := range []*batch.Record{s.Newest, s.Ended} {
		if r != nil && (r.State == batch.Running || r.State == batch.Done) && failsTooOften(r, j.failureRate) {
			return p.set(Failing, r.Number, r.StartedAt, "In batch %d, %s", r.Number, s.causes[r.Number].explainFailures(p, r))
		}
	}
	return false
}

func (j *judge) oversized(s *Snapshot, p *Problem) bool {
	r := s.Newest
	if r == nil {
		return false
	}
	var sizes []int64
	for _, done := range s.Done {
		if done.Number != r.Number {
			sizes = append(sizes, done.Counts.Tasks)
		}
	}
	if len(sizes) == 0 || s.Config.Job.FromQueue {
		return false
	}
	usual := stats.Median(sizes)
	if r.Incremental {
		// Its busy days are many times its quiet ones.
		usual = slices.Max(sizes)
	}
	if r.Counts.Tasks < oversizeFactor*usual || r.Counts.Tasks-usual < leastOversize {
		return false
	}
	p.NextStep = "If it follows endless links, as of a calendar, narrow its follows or set max_depth."
	if r.State == batch.Running {
		p.NextStep += " To stop it: recrawl cancel " + p.Spider
	}
	return p.set(Oversized, r.Number, r.StartedAt, "Batch %d has %s tasks, against its usual %s.",
		r.Number, humanize.Comma(r.Counts.Tasks), humanize.Comma(usual))
}

func (j *judge) givenUp(s *Snapshot, p *Problem) bool {
	r := s.Ended
	p.advise("failed")
	return r != nil && r.GivenUp > 0 &&
		p.set(GivenUp, r.Number, r.FinishedAt, "Batch %d gave up on %d tasks, which have failed in too many batches.", r.Number, r.GivenUp)
}

// late finds a slot after which no done batch has started.
func (j *judge) late(s *Snapshot, p *Problem) bool {
	var doneFrom time.Time
	if done := s.LastDone(); done != nil {
		doneFrom = done.StartedAt
	}
	isRunning := s.Newest != nil && s.Newest.State == batch.Running
	p.advise("run")
	if isRunning {
		p.Action = ""
		p.NextStep = "Wait for the running batch. If it is always so slow, give the spider a longer schedule or a higher rate."
	}
	slot := s.SlotAfter(doneFrom)
	// A held or stopped batch explains itself, but not the slots after it.
	if s.Newest != nil && !isRunning {
		slot = s.SlotAfter(s.Newest.StartedAt)
	}
	for _, missed := range slices.Backward(s.Calendar.Missed) {
		if missed.Why != schedule.WhyPaused && missed.Slot.After(doneFrom) && s.Config.Job.Schedule != nil {
			return p.set(SlotMissed, 0, missed.Slot, "The slot at %s was missed: %s.", j.show(missed.Slot), missed.Why)
		}
	}
	if slot.IsZero() || j.now.Sub(slot) < lateAfter || isRunning {
		return false
	}
	if following := s.SlotAfter(slot); j.isFull && (following.IsZero() || following.After(j.now)) {
		return false // It waits for its turn.
	}
	p.NextStep = "Start recrawl serve, or: " + p.NextStep
	return p.set(Overdue, 0, slot, "A batch was due at %s, and none has run since.", j.show(slot))
}

func (j *judge) overrun(s *Snapshot, p *Problem) bool {
	r := s.Newest
	if r == nil || r.State != batch.Running || r.Slot.IsZero() || j.isAbandoned(r) {
		return false
	}
	next := s.SlotAfter(r.StartedAt)
	p.NextStep = "Give the spider a longer schedule, or a higher rate or per_host."
	switch {
	case next.IsZero():
		return false
	case j.now.Sub(next) > lateAfter:
		return p.set(Overrun, r.Number, next, "Batch %d is not done, and its next slot was at %s.", r.Number, j.show(next))
	default:
		return r.Elapsed >= estimateWarmUp && r.EstimatedFinish().After(next) && p.set(Overrun, r.Number, r.StartedAt,
			"Batch %d should finish at %s, after its next slot at %s.", r.Number, j.show(r.EstimatedFinish()), j.show(next))
	}
}
