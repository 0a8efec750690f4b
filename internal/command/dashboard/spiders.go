package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/engine/schedule"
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

	store  batch.Store
	missed []state.MissedSlot
}

func (s *server) status(ctx context.Context, c *config.Spider) (v *Status, err error) {
	v = &Status{Name: c.Name}
	v.store, err = s.StoreForReading(ctx, c.Name)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	cron := c.Job.Schedule
	calendar, err := schedule.ReadCalendar(ctx, v.store, cron, now)
	if err != nil {
		return nil, err
	}
	v.Paused = calendar.Paused()
	v.missed = calendar.Missed
	if cron != nil {
		v.Schedule = cron.String()
		if !v.Paused {
			v.Next = cron.Next(calendar.Anchor, now).In(s.Config.Zone)
		}
	}
	newest, err := batch.Find(ctx, v.store, batch.Newest)
	if errors.Is(err, batch.ErrNoBatch) {
		return v, nil
	}
	v.Newest = s.record(newest)
	return v, err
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
			chart.Series[i].Data = append(chart.Series[i].Data, count)
		}
	}
	return chart
}

// eachSpider visits every spider that can run. It returns those that are set aside, with
// those whose visit failed. It fails itself only if ctx ends.
func (s *server) eachSpider(ctx context.Context, visit func(*config.Spider) error) ([]app.SetAside, error) {
	aside := append([]app.SetAside{}, s.SetAside()...)
	for _, c := range s.Config.Spiders {
		err := visit(c)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err == nil || slices.ContainsFunc(aside, func(known app.SetAside) bool { return known.Spider == c.Name }) {
			continue
		}
		// An idle spider's file may have been damaged since `serve` last looked at it.
		aside = append(aside, app.SetAside{Spider: c.Name, Cause: app.CauseStore, Detail: s.Config.Secrets.Mask(err.Error()), Since: time.Now()})
	}
	return aside, nil
}
