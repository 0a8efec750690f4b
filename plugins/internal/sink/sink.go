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
	switch s.When {
	case "", "done", "live":
		return nil
	default:
		return fmt.Errorf(`when is %q; choose from done, live`, s.When)
	}
}

// Subscribe implements extensions.Selective.
func (s *Settings) Subscribe(context.Context, extensions.Stream) (extensions.Subscription, error) {
	return extensions.Subscription{
		Kinds:      []extensions.Kind{extensions.ItemScraped, extensions.ItemRemoved},
		ItemFields: true, WhenDone: s.When != "live", Removed: true,
	}, nil
}

// A Column is a name and a value, which is a gjson.Result, a time.Time or nil.
type Column struct {
	Name  string
	Value any
}

// A Row is an item to upsert, or one to mark as removed.
type Row struct {
	Removed bool
	// Key finds the row, and Values are the other columns to set.
	Key, Values []Column
	// Owner must match too for a row to be marked as removed. Under the table's own key,
	// the row may have passed to another item, as when a product changes its source.
	Owner []Column
}

// Rows turns a delivery into rows, in order.
func (s *Settings) Rows(delivery *extensions.Delivery) (rows []Row, err error) {
	for i := range delivery.Signals {
		row, err := s.row(&delivery.Signals[i])
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// row turns an item_scraped or item_removed signal into a row.
func (s *Settings) row(signal *extensions.Signal) (Row, error) {
	item := signal.Item
	row := Row{Removed: signal.Kind == extensions.ItemRemoved}
	metadata := spider.NewFields("_key", item.Key, "_source", item.Source, "_spider", signal.Spider, "_page", item.Page,
		"_url", item.URL, "_batch", signal.Batch, "_removed", row.Removed)
	fields := item.Fields.Merge(metadata)
	key := s.Key
	if len(key) == 0 {
		fields = withID(fields, signal)
		key = []string{ID}
	}
	for _, name := range key {
		value := fields.Get(name)
		if spider.Blank(value) {
			return Row{}, fmt.Errorf("the item has no value for the key field %s", name)
		}
		row.Key = append(row.Key, Column{name, value})
	}

	if row.Removed {
		row.Values = []Column{{"_removed", metadata.Get("_removed")}, {"_removed_at", signal.Time}}
		if len(s.Key) > 0 {
			for _, name := range []string{"_key", "_source", "_spider", "_page"} {
				row.Owner = append(row.Owner, Column{name, metadata.Get(name)})
			}
		}
		return row, nil
	}
	for name, value := range fields.Without(key...).Without("_scraped_at", "_removed_at").All() {
		row.Values = append(row.Values, Column{name, value})
	}
	row.Values = append(row.Values, Column{"_scraped_at", signal.Time}, Column{"_removed_at", nil})
	return row, nil
}

// withID sets the ID column to a hash of what identifies the item. A field of the
// item's own by that name moves to "_id_".
func withID(fields spider.Fields, signal *extensions.Signal) spider.Fields {
	if value := fields.Get(ID); value.Exists() {
		fields = fields.With(ID+"_", value)
	}
	item := signal.Item
	identity := spider.AppendJSON(nil, []string{signal.Spider, item.Source, item.Kind, item.Key})
	return fields.With(ID, fmt.Sprintf("%x", xxh3.Hash128(identity).Bytes()))
}
