package sink

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// A writer takes one spider's deliveries.
type writer struct {
	mirror *Mirror
	mu     sync.Mutex
	// fields is all that the spider is known to have written.
	fields map[string]bool
	// publication is nil unless one is under way.
	publication *publication
}

var errMissedStart = errors.New("the plugin has missed the start of the batch's items")

func (w *writer) receive(ctx context.Context, delivery *extensions.Delivery) error {
	if err := w.follow(delivery.Publication); err != nil {
		return err
	}
	target, err := w.mirror.open(ctx, delivery.Stream)
	if err != nil {
		return err
	}
	rows := make([]*Row, len(delivery.Signals))
	for i := range rows {
		rows[i] = w.mirror.Settings.row(&delivery.Signals[i], delivery.FirstName())
	}
	if err := w.noteFields(ctx, target, rows); err != nil {
		return err
	}
	scraped := slices.DeleteFunc(slices.Clone(rows), isRemoval)
	if err := w.upsert(ctx, target, scraped); err != nil {
		return err
	}
	if err := w.applyRemovals(ctx, target, rows); err != nil {
		return err
	}
	for _, row := range scraped {
		if isRejected(row) {
			delivery.Reject(row.signal.Item, row.Rejection)
		}
	}
	if w.publication == nil {
		return nil
	}
	w.publication.signals += int64(len(rows))
	if delivery.Publication.Last {
		return w.finish(ctx, target)
	}
	return nil
}

func isRemoval(row *Row) bool  { return row.signal.Kind == extensions.ItemRemoved }
func isRejected(row *Row) bool { return row.Rejection != "" }

// follow starts a publication, or checks that a delivery goes on where the last one ended.
func (w *writer) follow(next *extensions.Publication) error {
	switch current := w.publication; {
	case next == nil:
		w.publication = nil
	case next.Offset == 0:
		w.publication = &publication{time: next.Time, whole: next.Whole, rows: map[uint64]publishedRow{}}
	case current == nil || current.signals != next.Offset || !current.time.Equal(next.Time):
		return errMissedStart
	}
	return nil
}

// noteFields saves, before rows are written, which fields they have and that the target
// no longer holds just the last publication.
func (w *writer) noteFields(ctx context.Context, target Target, rows []*Row) error {
	saved, err := loadState(ctx, target)
	if err != nil {
		return err
	}
	for _, name := range saved.Fields {
		w.fields[name] = true
	}
	known := len(w.fields)
	for _, row := range rows {
		for _, field := range row.Fields {
			if !w.fields[field.Name] {
				w.fields[strings.Clone(field.Name)] = true
			}
		}
	}
	if p := w.publication; p != nil && p.whole && p.signals > 0 && len(w.fields) > known {
		p.foundFieldLate = true
	}
	if saved.Mirrored.IsZero() && len(saved.Fields) == len(w.fields) {
		return nil
	}
	return saveState(ctx, target, state{Fields: w.fieldNames()})
}

func (w *writer) fieldNames() []string { return slices.Sorted(maps.Keys(w.fields)) }

// upsert writes rows. Only a publication clears fields, so that a batch that is later held takes nothing away.
func (w *writer) upsert(ctx context.Context, target Target, rows []*Row) error {
	rows = slices.DeleteFunc(slices.Clone(rows), isRejected)
	if len(rows) == 0 {
		return nil
	}
	if err := target.Prepare(ctx, rows); err != nil {
		return err
	}
	if w.publication == nil {
		return target.Upsert(ctx, lastOfEachKey(rows), nil)
	}
	rows = w.publication.admit(rows)
	if err := target.Upsert(ctx, lastOfEachKey(rows), w.fieldNames()); err != nil {
		return err
	}
	for _, row := range rows {
		w.publication.keep(row)
	}
	return nil
}

// lastOfEachKey leaves out the rows that are rejected, or that a later one replaces.
func lastOfEachKey(rows []*Row) []*Row {
	rows = slices.DeleteFunc(slices.Clone(rows), isRejected)
	last := make(map[uint64]*Row, len(rows))
	for _, row := range rows {
		last[row.KeyHash] = row
	}
	return slices.DeleteFunc(rows, func(row *Row) bool { return last[row.KeyHash] != row })
}

// applyRemovals marks the rows of item_removed signals. A whole publication leaves that to its end.
func (w *writer) applyRemovals(ctx context.Context, target Target, rows []*Row) error {
	if w.publication != nil && w.publication.whole {
		return nil
	}
	for _, row := range rows {
		if !isRemoval(row) || isRejected(row) || !w.mirror.Settings.marksRemoved() {
			continue
		}
		if _, err := target.Update(ctx, [][]Column{row.ownedKey()}, w.removalMarks(row.signal.Time)); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) removalMarks(at time.Time) []Column {
	return w.mirror.Settings.chosen([]Column{{Removed, boolean(true)}, {RemovedAt, at}})
}

// finish ends a publication, and records that the target has it in full.
func (w *writer) finish(ctx context.Context, target Target) error {
	p := w.publication
	w.publication = nil
	if p.whole && w.mirror.Settings.marksRemoved() {
		if err := p.markOthers(ctx, target, w.removalMarks(p.time)); err != nil {
			return err
		}
	}
	if p.foundFieldLate {
		return nil
	}
	fingerprint, err := w.mirror.fingerprint(ctx, target)
	if err != nil {
		return err
	}
	return saveState(ctx, target, state{Fields: w.fieldNames(), Mirrored: p.time, Fingerprint: fingerprint})
}
