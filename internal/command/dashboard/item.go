package dashboard

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/assets"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// An itemView is one item, with what became of it in the done batches.
type itemView struct {
	Spider string `json:"spider"`
	Source string `json:"source"`
	Key    string `json:"key"`
	URL    string `json:"url"`
	// Steps has the newest first.
	Steps []itemStep `json:"history"`

	Title  string              `json:"-"`
	Fields []state.FieldChange `json:"-"`
	Charts []assets.Chart      `json:"-"`
}

type itemStep struct {
	Batch   int                 `json:"batch"`
	At      time.Time           `json:"scraped_at"`
	Change  extensions.Change   `json:"change"`
	Fields  spider.Fields       `json:"fields"`
	Changes []state.FieldChange `json:"-"`
}

func (s *server) item(r *http.Request) (v itemView, err error) {
	_, status, err := s.spiderFromPath(r)
	if err != nil {
		return v, err
	}
	v = itemView{Spider: status.Name, Source: r.FormValue("source"), Key: r.FormValue("key"), Steps: []itemStep{}}
	id := store.NewItemID(v.Source, r.FormValue("kind"), v.Key)
	histories, err := state.Histories(r.Context(), status.store, v.Key, v.Source)
	if err != nil {
		return v, err
	}
	if at := slices.IndexFunc(histories, func(h *state.ItemHistory) bool { return h.ID == id || v.Source == "" }); at >= 0 {
		v.Source, _, _ = histories[at].ID.Parts()
		v.addEvents(histories[at].Events, s.Config.Zone)
		return v, nil
	}
	if status.Newest != nil {
		items, err := state.ItemsWithKey(r.Context(), status.store, &status.Newest.Record, v.Key)
		if at := slices.IndexFunc(items, func(item state.Item) bool { return item.ID == id }); err != nil {
			return v, err
		} else if at >= 0 {
			v.show(fmt.Sprintf("In batch %d. No done batch has it", status.Newest.Number), items[at].URL, items[at].Fields)
			return v, nil
		}
	}
	return v, notFoundf("no done batch of %s has an item with the key %q", v.Spider, v.Key)
}

func (v *itemView) show(title, url string, fields spider.Fields) {
	v.Title = title
	v.URL = url
	for name, value := range fields.All() {
		v.Fields = append(v.Fields, state.FieldChange{Name: name, After: spider.TextOf(value)})
	}
}

func (v *itemView) addEvents(events []state.Event, zone *time.Location) {
	last := events[len(events)-1]
	title := fmt.Sprintf("As it has been since batch %d", last.Batch)
	if last.Change == extensions.Removed {
		title = fmt.Sprintf("As it was until batch %d removed it", last.Batch)
	}
	v.show(title, last.URL, last.Fields)
	for i, event := range slices.Backward(events) {
		step := itemStep{Batch: event.Batch, At: event.At.In(zone), Change: event.Change, Fields: event.Fields}
		if i > 0 {
			step.Changes = (&state.Difference{Before: events[i-1].Fields, After: event.Fields}).Changes()
		}
		v.Steps = append(v.Steps, step)
	}
	const mostCharts = 6
	for name := range last.Fields.All() {
		chart := assets.Chart{Title: name, IsLine: true, Series: []assets.Series{{Label: name}}}
		values := &chart.Series[0].Data
		for _, event := range events {
			if value := event.Fields.Get(name); value.Type == gjson.Number && event.Change != extensions.Removed {
				chart.Labels = append(chart.Labels, event.At.In(zone).Format(time.DateOnly))
				*values = append(*values, value.Num)
			}
		}
		if len(*values) > 1 && slices.Min(*values) != slices.Max(*values) && len(v.Charts) < mostCharts {
			v.Charts = append(v.Charts, chart)
		}
	}
}
