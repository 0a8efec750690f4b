package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine/state"
)

const (
	// scanPatience bounds a scan that a page waits for.
	scanPatience = 60 * time.Millisecond
	// A page groups at least so many failures, however long that takes.
	leastFailures = 1000
	causeExamples = 3
)

// A chosen batch is the one in a request's path.
type chosen struct {
	Batch  *record `json:"batch"`
	Spider *Status `json:"-"`

	config *config.Spider
}

func (s *server) chosen(r *http.Request) (v chosen, err error) {
	if v.config, v.Spider, err = s.named(r); err != nil {
		return v, err
	}
	number, err := strconv.Atoi(r.PathValue("batch"))
	if err != nil || number < 1 {
		return v, batch.ErrNoBatch
	}
	found, err := batch.Find(r.Context(), v.Spider.store, number)
	if errors.Is(err, batch.ErrNoBatch) {
		err = refusal{fmt.Errorf("%s has no batch %d: it has not opened yet, or `keep` has deleted it", v.Spider.Name, number), http.StatusNotFound}
	}
	v.Batch = s.record(found)
	return v, err
}

type (
	batchView struct {
		chosen
		Checks  []string      `json:"failed_checks"`
		Sources []sourceCount `json:"sources"`
		Fields  []fill        `json:"fields"`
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
	fill struct {
		Page   string `json:"page"`
		Field  string `json:"field"`
		Filled int64  `json:"filled"`
		Items  int64  `json:"items"`
		Hint   string `json:"hint"`
	}
	cause struct {
		Cause    string   `json:"cause"`
		Count    int64    `json:"count"`
		Examples []string `json:"examples,omitempty"`
	}
)

func (s *server) batch(r *http.Request) (v batchView, err error) {
	if v.chosen, err = s.chosen(r); err != nil {
		return v, err
	}
	ctx, store, number := r.Context(), v.Spider.store, v.Batch.Number
	bySource, total, err := state.Tallies(ctx, store, number)
	if err != nil {
		return v, err
	}
	notes, err := state.Notes(ctx, store, number)
	if err != nil {
		return v, err
	}
	v.Checks, v.Sources = append([]string{}, v.Batch.FailedChecks...), []sourceCount{}
	for name, tally := range bySource {
		v.Sources = append(v.Sources, sourceCount{name, tally.Items, tally.Tasks, tally.Failed})
	}
	slices.SortFunc(v.Sources, func(a, b sourceCount) int {
		return cmp.Or(cmp.Compare(b.Items, a.Items), cmp.Compare(a.Source, b.Source))
	})
	drops := map[string]*cause{}
	for reason, count := range total.Drops {
		drops[reason] = &cause{Cause: s.Config.Secrets.Mask(reason), Count: count}
	}
	v.Drops, v.Fields = commonest(drops), s.fills(total, notes)
	return v, s.groupFailures(ctx, &v)
}

func (s *server) fills(total *state.Tally, notes []state.Note) []fill {
	fills := []fill{}
	for _, page := range slices.Sorted(maps.Keys(total.Pages)) {
		for _, field := range slices.Sorted(maps.Keys(total.Pages[page].Filled)) {
			f := fill{Page: page, Field: field, Filled: total.Pages[page].Filled[field], Items: total.Pages[page].Items}
			if at := slices.IndexFunc(notes, func(n state.Note) bool { return n.Page == page && n.Field == field }); at >= 0 {
				f.Hint = s.Config.Secrets.Mask(notes[at].Problem + ": " + notes[at].Detail)
			}
			fills = append(fills, f)
		}
	}
	return fills
}

// particulars are the parts of an error that differ from task to task.
var particulars = regexp.MustCompile(`https?://\S+|[\d.]+:\d+->|\b\d{4,}\b`)

func (s *server) groupFailures(ctx context.Context, v *batchView) error {
	causes, started := map[string]*cause{}, time.Now()
	if v.Causes = []*cause{}; v.Batch.Counts.Failed == 0 {
		return nil
	}
	for failure, err := range batch.Failures(ctx, v.Spider.store, v.Batch.Number) {
		if err != nil {
			return err
		}
		line, _, _ := strings.Cut(s.Config.Secrets.Mask(failure.Error), "\n")
		line = particulars.ReplaceAllString(line, "…")
		if causes[line] == nil {
			causes[line] = &cause{Cause: line}
		}
		if causes[line].Count++; len(causes[line].Examples) < causeExamples {
			causes[line].Examples = append(causes[line].Examples, failure.URL)
		}
		if v.Grouped++; v.Grouped >= leastFailures && time.Since(started) > scanPatience {
			break
		}
	}
	v.Causes = commonest(causes)
	return nil
}

func commonest(causes map[string]*cause) []*cause {
	sorted := slices.AppendSeq([]*cause{}, maps.Values(causes))
	slices.SortFunc(sorted, func(a, b *cause) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Cause, b.Cause)) })
	return sorted[:min(len(sorted), pageRows)]
}
