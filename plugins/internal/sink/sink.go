// Package sink is what the mongo and sql plugins share: their settings, the row that each
// item becomes, and the steps that keep a table or a collection equal to the export.
package sink

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The columns that recrawl adds to an item's fields.
const (
	// ID identifies an item, unless Settings.Key names other columns.
	ID        = "_id"
	Spider    = "_spider"
	Batch     = "_batch"
	ScrapedAt = "_scraped_at"
	Removed   = "_removed"
	RemovedAt = "_removed_at"
)

// Metadata lists the columns that Settings.Columns chooses from.
var Metadata = []string{"_key", "_source", Spider, "_page", "_url", Batch, Removed, ScrapedAt, RemovedAt}

// Settings are the keys that both plugins take.
type Settings struct {
	// When is "done", the default, or "live".
	When string `json:"when"`
	// Key names fields that identify a row of a table that has its own key.
	Key []string `json:"key"`
	// Columns names the Metadata to write. If it is nil, that is all of them.
	Columns []string `json:"columns"`
}

// Check says what is wrong with the settings.
func (s *Settings) Check() error {
	if !slices.Contains([]string{"", "done", "live"}, s.When) {
		return fmt.Errorf(`when is %q; choose from done, live`, s.When)
	}
	for _, name := range s.Columns {
		if !slices.Contains(Metadata, name) {
			return fmt.Errorf("columns has %q; choose from %s", name, strings.Join(Metadata, ", "))
		}
	}
	if s.marksRemoved() && !s.writes(Spider) {
		return errors.New("columns needs _spider beside _removed or _removed_at, so that a spider marks only its own rows")
	}
	return nil
}

// KeyNames returns the columns that identify a row.
func (s *Settings) KeyNames() []string {
	if len(s.Key) == 0 {
		return []string{ID}
	}
	return s.Key
}

// Live returns the values by which a spider's rows that are not marked as removed can
// be told from all others, as far as the chosen columns allow.
func (s *Settings) Live(spider string) (conditions []Column) {
	if s.writes(Spider) {
		conditions = append(conditions, Column{Spider, Text(spider)})
	}
	switch {
	case s.writes(Removed):
		conditions = append(conditions, Column{Removed, boolean(false)})
	case s.writes(RemovedAt):
		conditions = append(conditions, Column{RemovedAt, nil})
	}
	return conditions
}

func (s *Settings) writes(name string) bool {
	return s.Columns == nil || slices.Contains(s.Columns, name) || slices.Contains(s.Key, name)
}

func (s *Settings) marksRemoved() bool { return s.writes(Removed) || s.writes(RemovedAt) }

// chosen returns those of the metadata columns that are to be written.
func (s *Settings) chosen(metadata []Column) []Column {
	return slices.DeleteFunc(metadata, func(column Column) bool { return !s.writes(column.Name) })
}
