package export

import (
	"cmp"
	"strings"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/spider"
)

// The columns of the rows that commands and the API share.
var (
	DifferenceColumns = []string{"change", "source", "key", "url", "before", "after"}
	FailureColumns    = []string{"url", "attempts", "error"}
)

// Time formats a time for a listing. It returns nil for the zero time.
func Time(t time.Time, zone *time.Location) any {
	if t.IsZero() {
		return nil
	}
	return t.In(zone).Format(time.RFC3339)
}

// Reason says why a batch ended, with the checks that hold it.
func Reason(r *batch.Record) string {
	if r.State == batch.Held {
		return r.Reason + ": " + strings.Join(r.FailedChecks, "; ")
	}
	return r.Reason
}

// BatchRow is a row of `batches`.
func BatchRow(r *batch.Record, zone *time.Location, secrets *secret.Set) spider.Fields {
	c := r.Counts
	return spider.NewFields(
		"spider", r.Spider, "batch", r.Number, "state", r.State, "reason", secrets.Mask(Reason(r)),
		"slot", Time(r.Slot, zone), "started_at", Time(r.StartedAt, zone), "finished_at", Time(r.FinishedAt, zone),
		"elapsed_seconds", float64(r.Elapsed.Milliseconds())/1000,
		"tasks", c.Tasks, "done", c.Done, "failed", c.Failed, "gone", c.Gone, "skipped", c.Skipped,
		"items", c.Items, "dropped", c.Dropped, "unchanged_pages", c.UnchangedPages,
	)
}

// DifferenceRow is a row of `diff`.
func DifferenceRow(d *batch.Difference) spider.Fields {
	var row spider.Builder
	row.Add("change", string(d.Change))
	row.Add("source", d.Source)
	row.Add("key", d.Key)
	row.Add("url", d.URL)
	row.Add("before", spider.RawJSON(cmp.Or(d.Before, "null")))
	row.Add("after", spider.RawJSON(cmp.Or(d.After, "null")))
	return row.Fields()
}

// FailureRow is a row of `failed`.
func FailureRow(f *batch.Failure, secrets *secret.Set) spider.Fields {
	return spider.NewFields("url", f.URL, "attempts", f.Attempts, "error", secrets.Mask(f.Error))
}

// TrialRow is what `try` prints as JSON.
func TrialRow(trial *engine.Trial) spider.Fields {
	// The lists are never nil, so that an empty one prints as [].
	items := []spider.Fields{}
	for _, item := range trial.Items {
		items = append(items, spider.NewFields("source", item.Source, "key", item.Key, "fields", item.Fields, "dropped", item.Drop))
	}
	links := []spider.Fields{}
	for _, link := range trial.Links {
		row := spider.NewFields(
			"url", link.URL, "method", link.Method, "body", link.Body,
			"page", link.Page, "fields", link.Fields, "left", link.Left,
		)
		if link.Partial != nil {
			row = row.With("item", link.Partial.Fields)
		}
		links = append(links, row)
	}
	notes := []spider.Fields{}
	for _, note := range trial.Notes {
		notes = append(notes, spider.NewFields("field", note.Field, "problem", note.Problem, "detail", note.Detail))
	}
	return spider.NewFields("url", trial.URL, "status", trial.Status, "page", trial.Task.Page, "items", items, "links", links, "notes", notes)
}
