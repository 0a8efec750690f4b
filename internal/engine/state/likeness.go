package state

import (
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// An item without a key, or under rules that have changed, may come back under another ID.
// It is then known by its values: the same ones, whatever their names, and maybe more.

// A likeness finds the item of a batch that has all the values of an earlier item.
type likeness struct {
	// values has the hashes of each item's values, and holders the items that have each hash.
	values  [][]uint64
	holders map[uint64][]int
	matched map[int]bool
}

func hashValues(fields spider.Fields) (hashes []uint64) {
	for _, value := range fields.All() {
		if !spider.Blank(value) {
			hashes = append(hashes, xxh3.HashString(spider.TextOf(value)))
		}
	}
	return hashes
}

// readLikeness takes in the wanted rows of a batch.
func readLikeness(ctx context.Context, s store.Store, batch int, wanted func(store.ItemRow) bool) (*likeness, error) {
	l := &likeness{holders: map[uint64][]int{}, matched: map[int]bool{}}
	for rows, err := range regroup(flatten(itemChunks(ctx, s, batch, "")), fieldBytes) {
		if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(row store.ItemRow) bool { return !wanted(row) })
		fields, err := loadVersions(ctx, s, column(rows, itemVersion))
		if err != nil {
			return nil, err
		}
		for _, item := range fields {
			hashes := hashValues(item)
			for _, hash := range hashes {
				l.holders[hash] = append(l.holders[hash], len(l.values))
			}
			l.values = append(l.values, hashes)
		}
	}
	return l, nil
}

// match reports whether some item has all of an earlier item's values. Each item is the
// match of one earlier item only. An earlier item without any value needs none.
func (l *likeness) match(earlier spider.Fields) bool {
	hashes := hashValues(earlier)
	if len(hashes) == 0 {
		return true
	}
	rarest := slices.MinFunc(hashes, func(a, b uint64) int { return len(l.holders[a]) - len(l.holders[b]) })
	for i, item := range l.holders[rarest] {
		lacks := func(hash uint64) bool { return !slices.Contains(l.values[item], hash) }
		if !l.matched[item] && !slices.ContainsFunc(hashes, lacks) {
			l.matched[item] = true
			// Taking it out keeps many equal items from being looked at again and again.
			holders := l.holders[rarest]
			holders[i] = holders[0]
			l.holders[rarest] = holders[1:]
			return true
		}
	}
	return false
}

// supersede is for an incremental batch whose rules are not its baseline's. It marks as
// Removed the baseline's items that it has added again under other IDs, and counts them.
func (w *Writer) supersede(ctx context.Context, record *Record) (count int64, err error) {
	baseline, err := Find(ctx, w.store, record.Baseline)
	sameRules := baseline.work.Rules == record.work.Rules
	if err != nil || !record.Incremental || !baseline.Incremental || sameRules {
		return 0, IgnoreNoBatch(err)
	}
	added, err := readLikeness(ctx, w.store, record.Number, func(row store.ItemRow) bool { return row.Change == extensions.Added })
	if err != nil {
		return 0, err
	}
	pairs := joinItems(itemChunks(ctx, w.store, baseline.Number, ""), itemChunks(ctx, w.store, record.Number, ""))
	for pairs, err := range regroup(pairs, func(pair *itemPair) int { return pair.newest().Size }) {
		if err != nil {
			return 0, err
		}
		superseded, err := w.findSuperseded(ctx, pairs, added)
		if err != nil {
			return 0, err
		}
		_, err = w.update(ctx, func(tx *transaction) error { return replaceItems(tx, record.Number, superseded) })
		if err != nil {
			return 0, err
		}
		count += int64(len(superseded))
	}
	return count, nil
}

func (w *Writer) findSuperseded(ctx context.Context, pairs []itemPair, added *likeness) (superseded []store.ItemRow, err error) {
	var missing []store.ItemRow
	for _, pair := range pairs {
		wasThere := pair.before != nil && !isRemoved(*pair.before)
		if wasThere && (pair.after == nil || isRemoved(*pair.after)) {
			missing = append(missing, *pair.before)
		}
	}
	fields, err := loadVersions(ctx, w.store, column(missing, itemVersion))
	if err != nil {
		return nil, err
	}
	outcomes, err := readOutcomes(ctx, w.store, w.Joined.Number, column(missing, itemRequest))
	for i := range outcomes {
		if row := missing[i]; wasRead(outcomes[i]) && added.match(fields[i]) {
			row.Change = extensions.Removed
			row.Previous = row.Version
			superseded = append(superseded, row)
		}
	}
	return superseded, err
}

func isRemoved(row store.ItemRow) bool { return row.Change == extensions.Removed }
