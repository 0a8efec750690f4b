package state

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
)

// An incremental batch is too small, and too unlike the one before, to be judged by its
// baseline. It is judged by the spider's history: the tallies of its done batches, in which
// the older ones fade.

const (
	// historyPrefix keys the history that a batch was judged by, for each source.
	historyPrefix = "history/"
	// historyItems is how many items or pages of a rule the history stands for, before the newest batch's.
	historyItems = 200
	// maxHistoryBatches bounds the look back over batches that have no stored history.
	maxHistoryBatches = 30
	// unlikely is the chance below which a small sample counts as evidence.
	unlikely = 0.001
)

// readHistory returns the history up to and including a done batch.
func readHistory(ctx context.Context, s store.Store, number, batches int) (tallies, error) {
	record, err := Find(ctx, s, number)
	if err != nil || !record.Incremental || batches == 0 {
		return tallies{}, IgnoreNoBatch(err)
	}
	history, err := readTallies(ctx, s, number, historyPrefix)
	if err == nil && len(history) == 0 {
		history, err = readHistory(ctx, s, record.Baseline, batches-1)
	}
	if err != nil {
		return nil, err
	}
	own, err := readTallies(ctx, s, number, tallyPrefix)
	for source, tally := range own {
		sum := history.of(source)
		sum.Pages = extendFills(sum.Pages, tally.Pages, record.work.Accepted)
		sum.Yields = extendFills(sum.Yields, tally.Yields, record.work.Accepted)
	}
	return history, err
}

// saveHistory lets the next batch do without the earlier ones, which `keep` may delete.
func (w *Writer) saveHistory(ctx context.Context, history tallies) error {
	for sources := range slices.Chunk(slices.Collect(maps.Keys(history)), chunkRows) {
		values := column(sources, func(source string) store.Value {
			return store.Value{Key: historyPrefix + source, Data: encode(history[source])}
		})
		if _, err := w.update(ctx, func(tx *transaction) error { return tx.PutValues(tx.record.Number, values) }); err != nil {
			return err
		}
	}
	return nil
}

// extendFills adds a done batch to the history. One that the user accepted shows what is
// normal from now on, and replaces it.
func extendFills(history, batch map[string]*Fill, accepted bool) map[string]*Fill {
	if history == nil {
		history = map[string]*Fill{}
	}
	for page, fill := range batch {
		if history[page] == nil || accepted {
			history[page] = fill
		} else if fill.Items > 0 {
			history[page].extend(fill)
		}
	}
	return history
}

func (f *Fill) extend(batch *Fill) {
	fade := min(1, historyItems/float64(max(f.Items, 1)))
	scale := func(count int64) int64 { return int64(math.Round(float64(count) * fade)) }
	misses := map[string]int64{}
	for name, count := range f.Filled {
		if batch.Filled[name] == 0 && f.rate(name) >= 0.5 {
			misses[name] = min(f.Misses[name]+batch.Items, historyItems)
		}
		f.Filled[name] = scale(count)
	}
	f.Items = scale(f.Items)
	f.Misses = misses
	f.add(batch)
}

// sample is the number of items that a name's rate is taken from.
func (f *Fill) sample(name string) int64 { return max(f.Items-f.Misses[name], f.Filled[name]) }

// rate is the share that has a value, before the latest run of misses.
func (f *Fill) rate(name string) float64 { return share(f.Filled[name], f.sample(name)) }

// isUnlikely reports whether chance would rarely give as few values as a batch has. A run of
// misses goes on from batch to batch, so that one empty item a day is noticed too.
func isUnlikely(is, was *Fill, name string) bool {
	trials := is.Items
	if is.Filled[name] == 0 {
		trials += was.Misses[name]
	}
	// One more hit and one more miss keep a short history from seeming certain.
	chance := float64(was.Filled[name]+1) / float64(was.sample(name)+2)
	return binomialTail(is.Filled[name], trials, chance) < unlikely
}

// binomialTail is the probability of at most hits in a number of trials.
func binomialTail(hits, trials int64, chance float64) (sum float64) {
	logTerm := float64(trials) * math.Log(1-chance)
	for k := int64(0); k <= min(hits, trials); k++ {
		sum += math.Exp(logTerm)
		logTerm += math.Log(float64(trials-k) / float64(k+1) * chance / (1 - chance))
	}
	return sum
}
