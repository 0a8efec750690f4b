package dashboard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/internal/engine/state"
)

const (
	// scanTimeout bounds a scan that a page waits for.
	scanTimeout = 60 * time.Millisecond
	// minGroupedFailures is how many failures a page groups, however long that takes.
	minGroupedFailures = 1000
	// causeExamples is how many URLs a page shows for each cause of failure.
	causeExamples = 3
)

// A requestedBatch is the batch that a request's path names, with its spider.
type requestedBatch struct {
	Batch  *record `json:"batch"`
	Spider *Status `json:"-"`

	config *config.Spider
}

func (s *server) batchFromPath(r *http.Request) (v requestedBatch, err error) {
	v.config, v.Spider, err = s.spiderFromPath(r)
	if err != nil {
		return v, err
	}
	number, err := strconv.Atoi(r.PathValue("batch"))
	if err != nil || number < 1 {
		return v, batch.ErrNoBatch
	}
	found, err := batch.Find(r.Context(), v.Spider.store, number)
	if errors.Is(err, batch.ErrNoBatch) {
		err = notFoundf("%s has no batch %d: it has not opened yet, or `keep` has deleted it", v.Spider.Name, number)
	}
	v.Batch = s.record(found)
	return v, err
}

type (
	batchView struct {
		requestedBatch
		Checks  []string      `json:"failed_checks"`
		Sources []sourceCount `json:"sources"`
		Fields  []fieldFill   `json:"fields"`
		Drops   []*cause      `json:"drops"`
		Causes  []*cause      `json:"failures"`
		// Grouped is how many of the failures Causes covers.
		Grouped int64 `json:"failures_grouped"`
	}
	sourceCount struct {
		Source string `json:"source"`
		Items  int64  `json:"items"`
		Tasks  int64  `json:"tasks"`
		Failed int64  `json:"failed"`
	}
	// A fieldFill says how many of a page rule's items have a value for a field.
	fieldFill struct {
		Page   string `json:"page"`
		Field  string `json:"field"`
		Filled int64  `json:"filled"`
		Items  int64  `json:"items"`
		Hint   string `json:"hint"`
	}
	// A cause is one reason for failed tasks or dropped items.
	cause struct {
		Cause    string   `json:"cause"`
		Count    int64    `json:"count"`
		Examples []string `json:"examples,omitempty"`
	}
)

func (s *server) batch(r *http.Request) (v batchView, err error) {
	v.requestedBatch, err = s.batchFromPath(r)
	if err != nil {
		return v, err
	}
	ctx := r.Context()
	if err := s.addProblems(ctx, v.Spider); err != nil {
		return v, err
	}
	v.Spider.Problems = slices.DeleteFunc(v.Spider.Problems, func(p problem.Problem) bool { return p.Batch != v.Batch.Number })
	bySource, total, err := state.Tallies(ctx, v.Spider.store, v.Batch.Number)
	if err != nil {
		return v, err
	}
	notes, err := state.Notes(ctx, v.Spider.store, v.Batch.Number)
	if err != nil {
		return v, err
	}
	// No list is nil, so that an empty one is [] in JSON.
	v.Checks = append([]string{}, v.Batch.FailedChecks...)
	v.Sources = sourceCounts(bySource)
	v.Drops = s.dropCauses(total)
	v.Fields = s.fieldFills(total, notes)
	v.Causes, v.Grouped, err = s.groupFailures(ctx, v.requestedBatch)
	return v, err
}

// sourceCounts lists the sources, those with the most items first.
func sourceCounts(bySource map[string]*state.Tally) []sourceCount {
	sources := []sourceCount{}
	for name, tally := range bySource {
		sources = append(sources, sourceCount{Source: name, Items: tally.Items, Tasks: tally.Tasks, Failed: tally.Failed})
	}
	slices.SortFunc(sources, func(a, b sourceCount) int {
		return cmp.Or(cmp.Compare(b.Items, a.Items), cmp.Compare(a.Source, b.Source))
	})
	return sources
}

func (s *server) dropCauses(total *state.Tally) []*cause {
	drops := map[string]*cause{}
	for reason, count := range total.Drops {
		drops[reason] = &cause{Cause: s.Config.Secrets.Mask(reason), Count: count}
	}
	return commonest(drops)
}

func (s *server) fieldFills(total *state.Tally, notes []state.Note) []fieldFill {
	fills := []fieldFill{}
	for _, page := range slices.Sorted(maps.Keys(total.Pages)) {
		counts := total.Pages[page]
		for _, field := range slices.Sorted(maps.Keys(counts.Filled)) {
			fill := fieldFill{Page: page, Field: field, Filled: counts.Filled[field], Items: counts.Items}
			i := slices.IndexFunc(notes, func(n state.Note) bool { return n.Page == page && n.Field == field })
			if i >= 0 {
				fill.Hint = s.Config.Secrets.Mask(notes[i].Problem + ": " + notes[i].Detail)
			}
			fills = append(fills, fill)
		}
	}
	return fills
}

// groupFailures groups a batch's failures by the first line of their error. It may
// stop early, so it also returns how many it has read.
func (s *server) groupFailures(ctx context.Context, v requestedBatch) (_ []*cause, grouped int64, _ error) {
	if v.Batch.Counts.Failed == 0 {
		return []*cause{}, 0, nil
	}
	causes := map[string]*cause{}
	started := time.Now()
	for failure, err := range batch.Failures(ctx, v.Spider.store, v.Batch.Number) {
		if err != nil {
			return nil, 0, err
		}
		line := problem.CauseOf(s.Config.Secrets.Mask(failure.Error))
		group := causes[line]
		if group == nil {
			group = &cause{Cause: line}
			causes[line] = group
		}
		group.Count++
		if len(group.Examples) < causeExamples {
			group.Examples = append(group.Examples, failure.URL)
		}
		grouped++
		if grouped >= minGroupedFailures && time.Since(started) > scanTimeout {
			break
		}
	}
	return commonest(causes), grouped, nil
}

// commonest returns a page's worth of causes, the most frequent first.
func commonest(causes map[string]*cause) []*cause {
	sorted := slices.AppendSeq([]*cause{}, maps.Values(causes))
	slices.SortFunc(sorted, func(a, b *cause) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause)) })
	return sorted[:min(len(sorted), pageRows)]
}
