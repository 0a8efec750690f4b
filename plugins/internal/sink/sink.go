// Package sink is what the mongo and sql plugins share: which signals they take,
// and the row that each becomes.
package sink

import (
	"context"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// ID is the column that identifies an item, unless Settings.Key names others.
const ID = "_id"

// Settings are the keys that both plugins take.
type Settings struct {
	// When is "done", the default, or "live".
	When string `json:"when"`
	// Key names fields that identify a row of a table that has its own key.
	Key []string `json:"key"`
}

// Check says what is wrong with the settings.
func (s *Settings) Check() error {
	if s.When != "" && s.When != "done" && s.When != "live" {
		return fmt.Errorf(`when is %q; choose from done, live`, s.When)
	}
	return nil
}

// Subscribe implements extensions.Selective.
func (s *Settings) Subscribe(context.Context, extensions.Stream) (extensions.Subscription, error) {
	return extensions.Subscription{
		Kinds:      []extensions.Kind{extensions.ItemScraped, extensions.ItemRemoved},
		ItemFields: true, WhenDone: s.When != "live", Removed: true,
	}, nil
}

// A Column has a gjson.Result, a time.Time or nil.
type Column struct {
	Name  string
	Value any
}

// A Row is an item to upsert, or one to mark as removed.
type Row struct {
	Removed bool
	// Key finds the row, and Values are the other columns to set.
	Key, Values []Column
	// Owner must match too for a row to be marked. Under the table's own key, the row
	// may have passed to another item, as when a product changes its source.
	Owner []Column
}

// Rows turns a delivery into rows, in order.
func (s *Settings) Rows(delivery *extensions.Delivery) (rows []Row, err error) {
	for _, signal := range delivery.Signals {
		item, row := signal.Item, Row{Removed: signal.Kind == extensions.ItemRemoved}
		identity := spider.AppendJSON(nil, []string{signal.Spider, item.Source, item.Kind, item.Key})
		own := spider.NewFields("_key", item.Key, "_source", item.Source, "_spider", signal.Spider, "_page", item.Page,
			"_url", item.URL, "_batch", signal.Batch, "_removed", row.Removed)
		fields, key := item.Fields.Merge(own), s.Key
		if len(key) == 0 {
			if value := fields.Get(ID); value.Exists() {
				fields = fields.With(ID+"_", value)
			}
			fields, key = fields.With(ID, fmt.Sprintf("%x", xxh3.Hash128(identity).Bytes())), []string{ID}
		}
		for _, name := range key {
			if spider.Blank(fields.Get(name)) {
				return nil, fmt.Errorf("the item has no value for the key field %s", name)
			}
			row.Key = append(row.Key, Column{name, fields.Get(name)})
		}

		if row.Removed {
			row.Values = []Column{{"_removed", own.Get("_removed")}, {"_removed_at", signal.Time}}
			for _, name := range []string{"_key", "_source", "_spider", "_page"} {
				if len(s.Key) > 0 {
					row.Owner = append(row.Owner, Column{name, own.Get(name)})
				}
			}
		} else {
			for name, value := range fields.Without(key...).Without("_scraped_at", "_removed_at").All() {
				row.Values = append(row.Values, Column{name, value})
			}
			row.Values = append(row.Values, Column{"_scraped_at", signal.Time}, Column{"_removed_at", nil})
		}
		rows = append(rows, row)
	}
	return rows, nil
}
