package stats

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// batchesPerLookBack is how many earlier batches are read at a time, in search of a done one.
const batchesPerLookBack = 32

// A batchInfo is what a report knows about a batch.
type batchInfo struct {
	BatchKey
	// stored says that its document was found, and so that the next four fields are set.
	stored     bool
	done, held bool
	start      time.Time
	days       []string
	// previous is the done batch that a done batch in the report is compared with, if any.
	previous *batchInfo
	// rank is the batch's place in the order of spider and start time.
	rank int
}

// A batchNumber may belong to several batches, each in another store.
type batchNumber struct {
	spider string
	number int
}

// A history holds the batches of a report, and enough earlier ones to compare them.
type history struct {
	batches map[BatchKey]*batchInfo
	// byNumber has an entry for each number that has been read, even if no batch has it.
	byNumber map[batchNumber][]*batchInfo
}

func newHistory() *history {
	return &history{batches: map[BatchKey]*batchInfo{}, byNumber: map[batchNumber][]*batchInfo{}}
}

// batch returns what is known of a batch, and adds it if need be.
func (h *history) batch(key BatchKey) *batchInfo {
	if h.batches[key] == nil {
		h.batches[key] = &batchInfo{BatchKey: key}
	}
	return h.batches[key]
}

// read fills in the reported batches, with the previous batch of each done one.
func (h *history) read(ctx context.Context, database Database, reported []*batchInfo) error {
	for ranges := rangesOf(reported); len(ranges) > 0; {
		if err := h.readRanges(ctx, database, ranges); err != nil {
			return err
		}
		ranges = nil
		for _, batch := range reported {
			if !batch.done {
				continue
			}
			var unread int
			batch.previous, unread = h.findPrevious(batch)
			if unread > 0 {
				ranges = append(ranges, BatchRange{batch.Spider, unread - batchesPerLookBack + 1, unread})
			}
		}
	}
	return nil
}

// rangesOf returns a range for each stream, from just before the first of its batches to the last.
func rangesOf(batches []*batchInfo) []BatchRange {
	ranges := map[extensions.Stream]BatchRange{}
	for _, batch := range batches {
		stream := extensions.Stream{Store: batch.Store, Spider: batch.Spider}
		r := BatchRange{batch.Spider, batch.Batch - 1, batch.Batch}
		if known, found := ranges[stream]; found {
			r.From = min(r.From, known.From)
			r.To = max(r.To, known.To)
		}
		ranges[stream] = r
	}
	return slices.Collect(maps.Values(ranges))
}

func (h *history) readRanges(ctx context.Context, database Database, ranges []BatchRange) error {
	documents, err := database.Batches(ctx, ranges)
	if err != nil {
		return err
	}
	for _, document := range documents {
		h.add(document)
	}
	for _, r := range ranges {
		for number := r.From; number <= r.To; number++ {
			key := batchNumber{r.Spider, number}
			if h.byNumber[key] == nil {
				h.byNumber[key] = []*batchInfo{}
			}
		}
	}
	return nil
}

func (h *history) add(document *Batch) {
	batch := h.batch(document.BatchKey)
	if batch.stored {
		return
	}
	state := extensions.State(document.State)
	batch.stored = true
	batch.done = state == extensions.Done
	batch.held = isHeld(state)
	batch.start = document.StartTime
	batch.days = slices.Collect(maps.Keys(document.DayStarts))
	key := batchNumber{batch.Spider, batch.Batch}
	h.byNumber[key] = append(h.byNumber[key], batch)
}

// findPrevious goes back from a batch to the nearest done one. If it comes to a number that
// has not been read, it returns that number instead.
func (h *history) findPrevious(batch *batchInfo) (previous *batchInfo, unread int) {
	for batch.Batch > 1 {
		candidates, isRead := h.byNumber[batchNumber{batch.Spider, batch.Batch - 1}]
		if !isRead {
			return nil, batch.Batch - 1
		}
		batch = choosePredecessor(batch, candidates)
		if batch == nil || batch.done {
			return batch, 0
		}
	}
	return nil, 0
}

// choosePredecessor returns the one that a batch followed, among those of the number before
// its own, or nil. That is the one in its own store. After a restore it may be under another
// store id, and is then the last that started before the batch.
func choosePredecessor(batch *batchInfo, candidates []*batchInfo) *batchInfo {
	var latest *batchInfo
	for _, candidate := range candidates {
		if candidate.Store == batch.Store {
			return candidate
		}
		if candidate.start.Before(batch.start) && (latest == nil || candidate.start.After(latest.start)) {
			latest = candidate
		}
	}
	return latest
}

// rank sets each batch's rank, which is quicker to sort by than its fields.
func (h *history) rank() {
	sorted := slices.SortedFunc(maps.Values(h.batches), func(a, b *batchInfo) int {
		return cmp.Or(cmp.Compare(a.Spider, b.Spider), a.start.Compare(b.start), cmp.Compare(a.Store, b.Store), a.Batch-b.Batch)
	})
	for rank, batch := range sorted {
		batch.rank = rank
	}
}
