package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// pageRows is how many batches, items or differences a page lists.
const pageRows = 50

// A record is a batch, whose JSON is a row of `batches` and a little more.
type record struct {
	batch.Record
	row spider.Fields
}

func (s *server) record(r batch.Record) *record {
	row := export.BatchRow(&r, s.Config.Zone, s.Config.Secrets).Merge(spider.NewFields(
		"added", r.Counts.Added, "changed", r.Counts.Changed, "removed", r.Removed, "unknown", r.Unknown, "baseline", r.Baseline,
		"expected_tasks", r.ExpectedTasks(), "estimated_finish", export.Time(r.EstimatedFinish(), s.Config.Zone)))
	return &record{r, row}
}

func (r *record) MarshalJSON() ([]byte, error) { return []byte(r.row.JSON()), nil }

// A Status is a spider's schedule and its newest batch.
type Status struct {
	Name     string    `json:"spider"`
	Schedule string    `json:"schedule"`
	Paused   bool      `json:"paused"`
	Next     time.Time `json:"next_slot,omitzero"`
	Newest   *record   `json:"newest_batch"`
	Owner    string    `json:"owner"`
	Tags     []string  `json:"tags"`
	// Problems are its own, the gravest first.
	Problems []problem.Problem `json:"-"`

	snapshot *problem.Snapshot
	// store is set only for the spider that a request names.
	store batch.Store
}

func (s *server) statusOf(snapshot *problem.Snapshot) *Status {
	c := snapshot.Config
	v := &Status{Name: c.Name, Owner: c.Owner, Tags: append([]string{}, c.Tags...), Paused: snapshot.Calendar.Paused(), snapshot: snapshot}
	if c.Job.Schedule != nil {
		v.Schedule = c.Job.Schedule.String()
		v.Next = snapshot.NextSlot(time.Now()).In(s.Config.Zone)
	}
	if snapshot.Newest != nil {
		v.Newest = s.record(*snapshot.Newest)
	}
	return v
}

// status reads a spider anew.
func (s *server) status(ctx context.Context, c *config.Spider) (*Status, error) {
	s.problems.Forget(store.Changes{Spiders: []string{c.Name}})
	snapshot, err := s.problems.Snapshot(ctx, c)
	if err != nil {
		return nil, err
	}
	v := s.statusOf(snapshot)
	v.store, err = s.StoreForReading(ctx, c.Name)
	return v, err
}

// addProblems gives a status its own problems, and those that concern all spiders.
func (s *server) addProblems(ctx context.Context, v *Status) error {
	survey, err := s.problems.Find(ctx, problem.Scope{Spider: v.Name}.Has)
	if err == nil {
		v.Problems = survey.Problems
	}
	return err
}

// Trend draws the items of the spider's last done batches, as the points of a line in a box of 80 by 20.
func (v *Status) Trend() string {
	done := v.snapshot.Done
	if len(done) < 2 {
		return ""
	}
	top := int64(1)
	for _, r := range done {
		top = max(top, r.Counts.Items)
	}
	var points []string
	for i, r := range done {
		points = append(points, fmt.Sprintf("%d,%d", 2+76*i/(len(done)-1), 18-16*r.Counts.Items/top))
	}
	return strings.Join(points, " ")
}

// spiderFromPath returns the config and status of the spider that a request's path names.
func (s *server) spiderFromPath(r *http.Request) (*config.Spider, *Status, error) {
	c, err := s.Config.Spider(r.PathValue("spider"))
	if err != nil && slices.ContainsFunc(s.Config.Faulty, func(f *config.FaultySpider) bool { return f.Name == r.PathValue("spider") }) {
		return nil, nil, fmt.Errorf("the spider is set aside: %w", err)
	}
	if err != nil {
		return nil, nil, notFoundf("there is no spider %q", r.PathValue("spider"))
	}
	v, err := s.status(r.Context(), c)
	return c, v, err
}

type spiderView struct {
	*Status
	Batches []*record `json:"batches"` // newest first
	// Older is the `before` of the next page, or 0.
	Older int `json:"next_before,omitempty"`
}

func (s *server) spider(r *http.Request) (v spiderView, err error) {
	_, v.Status, err = s.spiderFromPath(r)
	if err != nil {
		return v, err
	}
	if err := s.addProblems(r.Context(), v.Status); err != nil {
		return v, err
	}
	records, err := state.List(r.Context(), v.store)
	if err != nil {
		return v, err
	}
	before, _ := strconv.Atoi(r.FormValue("before")) // Anything but a number gives the first page.
	v.Batches = []*record{}
	for _, found := range slices.Backward(records) {
		if len(v.Batches) == pageRows {
			v.Older = found.Number + 1
			break
		}
		if before == 0 || found.Number < before {
			v.Batches = append(v.Batches, s.record(found))
		}
	}
	return v, nil
}

// Chart shows the items of the listed batches.
func (v spiderView) Chart() assets.Chart {
	chart := assets.Chart{Title: "Items in each batch", Series: []assets.Series{{Label: "unchanged"}, {Label: "changed"}, {Label: "added"}}}
	for _, r := range slices.Backward(v.Batches) {
		chart.Labels = append(chart.Labels, strconv.Itoa(r.Number))
		unchanged := r.Counts.Items - r.Counts.Added - r.Counts.Changed
		for i, count := range []int64{unchanged, r.Counts.Changed, r.Counts.Added} {
			chart.Series[i].Data = append(chart.Series[i].Data, float64(count))
		}
	}
	return chart
}
