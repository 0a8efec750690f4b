package problem

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/stats"
)

// verdicts are the problems of a spider's sources, as of the last signal of its newest done batch.
type verdicts struct {
	signal   int64
	problems []Problem
}

// endOfDays is after any day of the stats.
const endOfDays = "9999"

// sourceProblems judges each spider's newest done batch by the stats, which outlast `keep`.
func (f *Finder) sourceProblems(ctx context.Context, snapshots []*Snapshot) (all []Problem, err error) {
	var ranges []stats.BatchRange
	unjudged := map[string]*Snapshot{}
	for _, s := range snapshots {
		done := s.LastDone()
		if done == nil || done.Baseline == 0 {
			continue
		}
		f.mu.Lock()
		known := f.verdicts[done.Spider]
		f.mu.Unlock()
		if known.signal != done.LastSignal {
			unjudged[s.Config.Name] = s
			ranges = append(ranges, stats.BatchRange{Spider: s.Config.Name, From: done.Number - 2*stats.LookBack, To: done.Number})
		}
	}
	err = f.judgeSources(ctx, ranges, unjudged)
	f.mu.Lock()
	defer f.mu.Unlock()
	// While the stats lack a batch, the verdicts on the one before it stand.
	for _, s := range snapshots {
		all = append(all, f.verdicts[s.Config.Name].problems...)
	}
	return all, err
}

func (f *Finder) judgeSources(ctx context.Context, ranges []stats.BatchRange, snapshots map[string]*Snapshot) error {
	if len(ranges) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	database, err := f.App().Stats(ctx)
	if err != nil {
		return err
	}
	runs, err := stats.ReadRuns(ctx, database, ranges, endOfDays, endOfDays)
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, run := range runs {
		s := snapshots[name]
		if s == nil || len(run.Yields) == 0 || run.Yields[len(run.Yields)-1].Batch != s.LastDone().Number || err != nil {
			continue
		}
		own := verdicts{signal: s.LastDone().LastSignal}
		for _, judgement := range stats.Judge(run.Yields, s.LastDone().Incremental) {
			if judgement.Verdict != "" {
				own.problems = append(own.problems, sourceProblem(s, judgement))
			}
		}
		f.verdicts[name] = own
	}
	return err
}

func sourceProblem(s *Snapshot, j stats.Judgement) Problem {
	done := s.LastDone()
	p := Problem{Kind: Low, Spider: s.Config.Name, Source: j.Source, Batch: done.Number, Since: done.FinishedAt}
	gave := humanize.Comma(j.Items) + " items"
	if j.Verdict == stats.Empty {
		p.Kind = Empty
		gave = "nothing"
	}
	p.Detail = fmt.Sprintf("The source %s gave %s in batch %d, against its usual %s.", j.Source, gave, done.Number, humanize.Comma(j.Usual))
	switch {
	case done.Counts.Failed > 0:
		p.advise("failed")
	case done.Incremental:
		p.advise("try")
	default:
		p.advise("diff")
	}
	return p
}

// advise makes a command on the problem's spider its next step.
func (p *Problem) advise(command string) {
	p.Action = command
	p.NextStep = "recrawl " + command + " " + p.Spider
}
