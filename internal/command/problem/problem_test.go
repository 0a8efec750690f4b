package problem

import (
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestEachTroubleIsAProblemForAsLongAsItIsTrue(t *testing.T) {
	c, err := config.Parse("config.toml", []byte("timezone = 'UTC'\n[spiders.s]\nschedule = '0 3 * * *'\ntasks.urls = 'http://a.example'\npages.p.fields.t = 'h1'"))
	testenv.Check(t, err)
	now := time.Date(2027, 1, 8, 9, 0, 0, 0, time.UTC)
	slot := now.Add(-6 * time.Hour)
	record := func(number int, is extensions.State, started time.Time, done, failed int64) *batch.Record {
		return &batch.Record{
			Spider: "s", Number: number, State: is, StartedAt: started, WorkedUntil: now, Baseline: 1,
			Counts: extensions.Counts{Tasks: done + failed, Done: done, Failed: failed},
		}
	}
	ended := func(s *Snapshot, r *batch.Record) {
		s.Newest = r
		s.Ended = r
	}
	waiting := func(wait state.Wait) func(*Snapshot) {
		return func(s *Snapshot) {
			s.Newest = record(2, batch.Running, now.Add(-time.Hour), 50, 0)
			s.Newest.Wait = wait
		}
	}
	for name, test := range map[string]struct {
		change func(*Snapshot)
		want   string
	}{
		"healthy":        {func(*Snapshot) {}, ""},
		"a few failures": {func(s *Snapshot) { s.Ended.Counts.Failed = 4 }, ""},
		"many failures":  {func(s *Snapshot) { s.Ended.Counts.Failed = 6 }, "failing: In batch 1, 6 of 106 tasks failed"},
		"blocked": {func(s *Snapshot) {
			ended(s, record(2, batch.Held, slot, 0, 9))
			s.causes = map[int]causes{2: {failure: "HTTP 403"}}
		}, "held: Batch 2 is held: the site refuses the crawler"},
		"redesigned": {func(s *Snapshot) {
			ended(s, record(2, batch.Held, slot, 9, 0))
			s.causes = map[int]causes{2: {emptyFields: []string{"p.t"}}}
		}, "the pages give nothing for p.t. Failed checks: . recrawl repair s"},
		"held, and the next is running": {func(s *Snapshot) {
			s.Ended = record(2, batch.Held, slot, 9, 0)
			s.Newest = record(3, batch.Running, now, 1, 0)
		}, "Wait for batch 3"},
		"a short wait":  {waiting(state.Wait{Since: now.Add(-time.Minute)}), ""},
		"a dead host":   {waiting(state.Wait{Since: now.Add(-time.Minute), Host: "a.example", Cause: "refused"}), "stalled: The batch waits for the host a.example"},
		"a dead plugin": {waiting(state.Wait{Since: now.Add(-time.Minute), Plugin: true, Cause: "x"}), "waits for a plugin"},
		"no worker": {func(s *Snapshot) {
			s.Newest = record(2, batch.Running, slot, 5, 0)
			s.Newest.WorkedUntil = slot
		}, "nothing is working on it"},
		"endless": {func(s *Snapshot) { s.Newest = record(2, batch.Running, now, 900, 0) }, "oversized: Batch 2 has 900 tasks, against its usual 100"},
		"not run": {func(s *Snapshot) { s.Ended.StartedAt = slot.AddDate(0, 0, -1) }, "overdue: A batch was due at 2027-01-08 03:00 UTC"},
		"not run, but paused": {func(s *Snapshot) {
			s.Ended.StartedAt = slot.AddDate(0, 0, -1)
			s.Calendar.PausedAt = slot.Add(-time.Hour)
		}, ""},
		"a missed slot":     {func(s *Snapshot) { s.Calendar.Missed = []state.MissedSlot{{Slot: now, Why: "down"}} }, "slot_missed"},
		"an old missed one": {func(s *Snapshot) { s.Calendar.Missed = []state.MissedSlot{{Slot: slot.AddDate(0, 0, -1), Why: "down"}} }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := &Snapshot{Config: c.Spiders[0], IsServed: true, Done: []batch.Record{*record(1, batch.Done, slot, 100, 0)}}
			s.Calendar.Anchor = now.AddDate(0, -1, 0)
			ended(s, &s.Done[0])
			test.change(s)
			var lines []string
			for _, p := range newJudge(c, []*Snapshot{s}, now).problemsOf(s) {
				lines = append(lines, string(p.Kind)+": "+p.Detail+" "+p.NextStep)
			}
			testenv.Equal(t, len(lines), min(len(test.want), 1))
			testenv.Contains(t, strings.Join(lines, "\n"), test.want)
		})
	}
}

func TestOneDeadPluginIsOneProblem(t *testing.T) {
	var all []Problem
	for _, name := range strings.Fields("a b c d") {
		all = append(all, Problem{Spider: name, Kind: Plugin, Subject: "sink", Detail: "It fails."}, Problem{Spider: name, Kind: Held})
	}
	joined := Join(all)
	testenv.Equal(t, len(joined), 5)
	testenv.Equal(t, joined[0].Detail, "It fails. This affects 4 spiders, such as a, b, c.")
}
