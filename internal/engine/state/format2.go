package state

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/engine/delivery"
)

// Format 1 knew some stored fields by their names, and kept deferred links as tasks in
// the queues of made-up hosts. This file spells out both formats, so that it stays right
// when the structs change.

// A numbering gives the number of each named field of a stored struct.
type numbering struct {
	numbers map[string]int
	// nested converts the fields that hold structs themselves.
	nested nestedFields
}

var (
	headNumbering = numbering{
		numbers: map[string]int{"Newest": 1, "Signals": 2, "Unfolded": 3},
		nested:  nestedFields{"Unfolded": numbering{numbers: map[string]int{"Batch": 1, "Round": 2}}.apply},
	}
	recordNumbering = numbering{
		numbers: map[string]int{
			"Spider": 1, "Number": 2, "State": 3, "Reason": 4, "Slot": 5, "StartedAt": 6, "FinishedAt": 7, "Elapsed": 8,
			"WorkedUntil": 9, "Baseline": 10, "Full": 11, "Incremental": 12, "Counts": 13, "FailedChecks": 14,
			"Unknown": 15, "Removed": 16, "LinksLeft": 17, "LeftHost": 18, "SourceDone": 19, "LastSignal": 20,
			"BaselineTasks": 40, "FirstsLeft": 41, "Parked": 42, "OpenLevel": 43, "Linking": 44, "WasDone": 45,
			"Round": 46, "Requeuing": 47, "RoundStart": 48, "Begun": 49,
		},
		nested: nestedFields{"RoundStart": numbering{numbers: map[string]int{"Finished": 1, "Elapsed": 2}}.apply},
	}
	calendarNumbering = numbering{
		numbers: map[string]int{"Schedule": 1, "Anchor": 2, "Last": 3, "Waiting": 4, "Missed": 5, "PausedAt": 6, "ResumedAt": 7},
		nested:  nestedFields{"Missed": numbering{numbers: map[string]int{"Slot": 1, "Why": 2}}.applyToList},
	}
	tallyNumbering = numbering{
		numbers: map[string]int{"Items": 1, "Tasks": 2, "Failed": 3, "Pages": 4, "Drops": 5},
		nested:  nestedFields{"Pages": numbering{numbers: map[string]int{"Items": 1, "Filled": 2}}.applyToMap},
	}
	noteNumbering = numbering{numbers: map[string]int{"Page": 1, "Note": 2, "URL": 3, "Pages": 4}}
)

type nestedFields = map[string]func([]byte) ([]byte, error)

// apply replaces names by numbers. A field that has its number already stays as it is.
func (n numbering) apply(data []byte) ([]byte, error) {
	fields, err := decode[map[any]cbor.RawMessage](data)
	if err != nil {
		return nil, err
	}
	for name, number := range n.numbers {
		value, named := fields[name]
		if !named {
			continue
		}
		if convert := n.nested[name]; convert != nil {
			if value, err = convert(value); err != nil {
				return nil, err
			}
		}
		delete(fields, name)
		fields[number] = value
	}
	return encode(fields), nil
}

func (n numbering) applyToList(data []byte) ([]byte, error) {
	list, err := decode[[]cbor.RawMessage](data)
	for i := 0; i < len(list) && err == nil; i++ {
		list[i], err = n.apply(list[i])
	}
	return encode(list), err
}

func (n numbering) applyToMap(data []byte) ([]byte, error) {
	byName, err := decode[map[string]cbor.RawMessage](data)
	for name, value := range byName {
		if byName[name], err = n.apply(value); err != nil {
			return nil, err
		}
	}
	return encode(byName), err
}

func toFormat2(ctx context.Context, m *migration) error {
	for prefix, n := range map[string]numbering{headKey: headNumbering, calendarKey: calendarNumbering, recordPrefix: recordNumbering} {
		if err := m.rewriteValues(ctx, spiderWide, prefix, n.apply); err != nil {
			return err
		}
	}
	if err := m.boundCursors(ctx); err != nil {
		return err
	}
	records, err := List(ctx, m.store)
	if err != nil || len(records) == 0 {
		return err
	}
	for _, record := range records {
		for prefix, n := range map[string]numbering{tallyPrefix: tallyNumbering, notePrefix: noteNumbering} {
			if err := m.rewriteValues(ctx, record.Number, prefix, n.apply); err != nil {
				return err
			}
		}
	}
	if err := m.listUnpublished(ctx, records); err != nil {
		return err
	}
	// Only the newest batch can run again.
	newest := records[len(records)-1]
	for level, count := range newest.work.Deferred {
		if err := m.moveParkedLinks(ctx, newest.Number, level, count); err != nil {
			return err
		}
	}
	return nil
}

// boundCursors trusts no position beyond the head, which format 1 took from a
// subscriber after a restore.
func (m *migration) boundCursors(ctx context.Context) error {
	h, err := store.Read(ctx, m.store, getHead)
	if err != nil {
		return err
	}
	return m.rewriteValues(ctx, spiderWide, cursorPrefix, func(data []byte) ([]byte, error) {
		cursor, err := decode[delivery.Cursor](data)
		cursor.Position = min(cursor.Position, h.Signals)
		cursor.Offered = h.Signals
		cursor.Store = m.store.Stream().Store
		return encode(cursor), err
	})
}

// listUnpublished lists the batches that were never done. The next to begin adds the newest one.
func (m *migration) listUnpublished(ctx context.Context, records []Record) error {
	var spans []span
	for _, record := range records[:len(records)-1] {
		if !record.work.WasDone {
			spans = withSpan(spans, span{From: record.Number, To: record.Number})
		}
	}
	return m.update(ctx, func(tx store.Tx) error { return putValue(tx, unpublishedKey, spans) })
}

// moveParkedLinks turns the count tasks in the queue of a level into DeferredLinks,
// whose fields have the same numbers.
func (m *migration) moveParkedLinks(ctx context.Context, batch, level int, count int64) error {
	for movedAt := time.Now(); time.Since(movedAt) < claimWait; {
		rows, err := m.store.Claim(ctx, batch, fmt.Sprint("<parked>", level), math.MinInt, valuesPerScan)
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			// Another process may have moved the same rows.
			if err := m.moveParkedRows(ctx, batch, level, rows); err != nil && !errors.Is(err, store.ErrLost) {
				return err
			}
			if err := m.store.Release(ctx); err != nil {
				return err
			}
			movedAt = time.Now()
			continue
		}
		if moved, err := m.countDeferredLinks(ctx, batch, level); err != nil || moved >= count {
			return err
		}
		if err := duration.Sleep(ctx, claimPoll); err != nil {
			return err
		}
	}
	return fmt.Errorf("another process holds links of batch %d; stop it and try again", batch)
}

func (m *migration) moveParkedRows(ctx context.Context, batch, level int, rows []store.TaskRow) error {
	values := make([]store.Value, len(rows))
	for i := range rows {
		values[i] = store.Value{Key: deferredKey(level, rows[i].ID, 0), Data: rows[i].Data}
		rows[i].Outcome = extensions.OutcomeDone
	}
	return m.update(ctx, func(tx store.Tx) error {
		if err := tx.FinishTasks(batch, rows); err != nil {
			return err
		}
		return tx.PutValues(batch, values)
	})
}

// countDeferredLinks returns errMigrated once a crawl may have resolved some.
func (m *migration) countDeferredLinks(ctx context.Context, batch, level int) (count int64, err error) {
	for values, err := range valueChunks(ctx, m.store, batch, levelPrefix(level)) {
		if err != nil {
			return 0, err
		}
		count += int64(len(values))
	}
	return count, m.update(ctx, func(store.Tx) error { return nil })
}
