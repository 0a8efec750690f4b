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
	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/engine"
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

// A Status is where a spider stands.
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
	if v.store, err = s.Look(ctx, c.Name); err != nil {
		return nil, err
	}
	now, slots := time.Now(), c.Job.Schedule
	calendar, err := schedule.ReadCalendar(ctx, v.store, slots, now)
	if err != nil {
		return nil, err
	}
	if v.Paused, v.missed = calendar.Paused(), calendar.Missed; slots != nil {
		if v.Schedule = slots.String(); !v.Paused {
			v.Next = slots.Next(calendar.Anchor, now).In(s.Config.Zone)
		}
	}
	newest, err := batch.Find(ctx, v.store, batch.Newest)
	if errors.Is(err, batch.ErrNoBatch) {
		return v, nil
	}
	v.Newest = s.record(newest)
	return v, err
}

// named returns the spider of a request's path.
func (s *server) named(r *http.Request) (*config.Spider, *Status, error) {
	c, err := s.Config.Spider(r.PathValue("spider"))
	if err != nil {
		return nil, nil, refusal{fmt.Errorf("there is no spider %q", r.PathValue("spider")), http.StatusNotFound}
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
	if _, v.Status, err = s.named(r); err != nil {
		return v, err
	}
	records, err := state.List(r.Context(), v.store)
	before, _ := strconv.Atoi(r.FormValue("before"))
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
	return v, err
}

// Chart shows the items of the listed batches.
func (v spiderView) Chart() assets.Chart {
	chart := assets.Chart{Title: "Items in each batch", Series: []assets.Series{{Label: "unchanged"}, {Label: "changed"}, {Label: "added"}}}
	for _, r := range slices.Backward(v.Batches) {
		chart.Labels = append(chart.Labels, strconv.Itoa(r.Number))
		for i, count := range []int64{r.Counts.Items - r.Counts.Added - r.Counts.Changed, r.Counts.Changed, r.Counts.Added} {
			chart.Series[i].Data = append(chart.Series[i].Data, count)
		}
	}
	return chart
}

// act changes a spider's state. `serve` notices, and does the work.
func (s *server) act(w http.ResponseWriter, r *http.Request) {
	c, v, err := s.named(r)
	if err == nil {
		err = change(r, c, v)
	}
	if err == nil {
		v, err = s.status(r.Context(), c)
	}
	switch {
	case err != nil:
		s.fail(w, r, err)
	case isAPI(r):
		s.render(w, r, http.StatusOK, "", v)
	case r.Header.Get("Sec-Fetch-Site") == "same-origin" && r.Referer() != "":
		http.Redirect(w, r, r.Referer(), http.StatusSeeOther)
	default:
		http.Redirect(w, r, spiderURL(c.Name), http.StatusSeeOther)
	}
}

func change(r *http.Request, c *config.Spider, v *Status) (err error) {
	ctx, action := r.Context(), r.PathValue("action")
	// A page may be older than the batch that its button would now hit.
	if meant := r.FormValue("batch"); meant != "" && v.Newest != nil && meant != strconv.Itoa(v.Newest.Number) {
		return &batch.StateError{Record: v.Newest.Record, Wanted: "it has opened since that page was shown"}
	}
	switch action {
	case "run":
		_, err = state.Open(ctx, v.store, engine.Plan(c.Job))
	case "pause", "resume":
		err = state.SetPaused(ctx, v.store, action == "pause")
	case "cancel":
		_, err = batch.Cancel(ctx, v.store)
	case "retry":
		_, err = batch.Retry(ctx, v.store)
	case "accept":
		_, err = batch.Accept(ctx, v.store)
	default:
		err = refusal{fmt.Errorf("there is no action %q", action), http.StatusNotFound}
	}
	return err
}
