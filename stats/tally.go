package stats

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// These keep a batch's document small, however many sources and reasons a crawl has.
const (
	maxSources     = 10_000
	maxDropReasons = 200
	otherReasons   = "other"
)

// A tally applies signals to documents in memory.
type tally struct {
	zone    *time.Location
	store   string
	batches map[BatchKey]*Batch
	days    map[DayKey]*Day
	// daysOf lists the same documents as days, by batch.
	daysOf map[BatchKey][]*Day
	// moved has the batches whose items a signal may have held, released or passed on.
	moved map[BatchKey]bool

	// These cache the last call of dayOf, since many signals in a row have the same time.
	lastTime time.Time
	lastDay  string
}

func newTally(zone *time.Location, store string) *tally {
	return &tally{
		zone: zone, store: store,
		batches: map[BatchKey]*Batch{}, days: map[DayKey]*Day{}, daysOf: map[BatchKey][]*Day{}, moved: map[BatchKey]bool{},
	}
}

// batch returns a batch's document, and adds an empty one if need be.
func (t *tally) batch(key BatchKey) *Batch {
	if t.batches[key] == nil {
		t.batches[key] = &Batch{
			BatchKey: key, Sources: []string{}, Drops: []Drop{}, Statuses: map[string]int64{}, DayStarts: map[string]float64{},
		}
	}
	return t.batches[key]
}

// day returns a day's document, and adds an empty one if need be.
func (t *tally) day(key DayKey) *Day {
	document := t.days[key]
	if document == nil {
		document = &Day{DayKey: key}
		t.days[key] = document
		t.daysOf[key.BatchKey] = append(t.daysOf[key.BatchKey], document)
	}
	return document
}

// dayOf returns the date of a time in the tally's zone.
func (t *tally) dayOf(at time.Time) string {
	if !at.Equal(t.lastTime) {
		t.lastTime = at
		t.lastDay = at.In(t.zone).Format(DayLayout)
	}
	return t.lastDay
}

// count applies each signal to the documents that do not hold it yet.
func (t *tally) count(signals []extensions.Signal) {
	var batch *Batch
	for i := range signals {
		s := &signals[i]
		if s.Batch == 0 {
			continue
		}
		if batch == nil || batch.Batch != s.Batch {
			batch = t.batch(BatchKey{t.store, s.Spider, s.Batch})
		}
		if s.Number > batch.LastSignal {
			batch.count(s, t.dayOf(s.Time))
		}
		t.countByDay(batch, s)
	}
}

func (b *Batch) count(s *extensions.Signal, day string) {
	if _, started := b.DayStarts[day]; !started {
		b.DayStarts[day] = b.Elapsed
	}
	b.LastSignal = s.Number
	b.Elapsed = roundMillis(s.Elapsed.Seconds())
	if s.Status != nil {
		b.State = string(s.Status.State)
	}
	switch s.Kind {
	case extensions.SpiderOpened:
		b.StartTime = s.Time
	case extensions.SpiderResumed:
		b.FinishTime = nil
		b.FinishReason = nil
	case extensions.SpiderClosed:
		b.FinishTime = &s.Time
		b.FinishReason = &s.Status.Reason
	case extensions.ResponseReceived:
		b.Responses++
		b.Bytes += s.Response.Bytes
		b.Statuses[strconv.Itoa(s.Response.Status)]++
	case extensions.ItemScraped:
		b.ItemsScraped++
		b.addSource(s.Item.Source)
	case extensions.ItemDropped:
		b.ItemsDropped++
		b.countDrop(s.Item.Reason)
	case extensions.SpiderError:
		b.SpiderErrors++
	case extensions.TaskDone, extensions.TaskFailed:
		spider.AddCounts(&b.Counters, s.Task.Counters)
		if s.Task.Retried != nil {
			b.TasksFailed--
		}
		if s.Kind == extensions.TaskFailed {
			b.TasksFailed++
		}
	default:
	}
}

func (b *Batch) addSource(source string) {
	at, listed := slices.BinarySearch(b.Sources, source)
	if !listed && len(b.Sources) < maxSources {
		b.Sources = slices.Insert(b.Sources, at, source)
	}
}

func (b *Batch) countDrop(reason string) {
	at, listed := slices.BinarySearchFunc(b.Drops, reason, func(d Drop, reason string) int { return cmp.Compare(d.Reason, reason) })
	switch {
	case listed:
		b.Drops[at].Count++
	case len(b.Drops) < maxDropReasons || reason == otherReasons:
		b.Drops = slices.Insert(b.Drops, at, Drop{reason, 1})
	default:
		b.countDrop(otherReasons)
	}
}

// countByDay applies a signal to the documents of daily_stats.
func (t *tally) countByDay(batch *Batch, s *extensions.Signal) {
	day := t.dayOf(s.Time)
	today := func(source string) *Day { return t.day(DayKey{day, source, batch.BatchKey}) }
	switch s.Kind {
	case extensions.ResponseReceived:
		today(s.Response.Source).count(s, Counts{Bytes: s.Response.Bytes})
	case extensions.ItemScraped:
		counts := Counts{Items: 1, Added: oneIf(s.Item.Change == extensions.Added), Changed: oneIf(s.Item.Change == extensions.Changed)}
		today(s.Item.Source).countWithElapsed(s, counts, batch)
	case extensions.TaskDone, extensions.TaskFailed:
		t.countTask(today(s.Task.Source), batch, s)
	case extensions.SpiderClosed:
		// A document takes each signal only once, so the change that alters its counts goes first.
		t.moveItems(batch.BatchKey, s)
		for _, source := range s.Status.EmptySources {
			today(source).count(s, Counts{})
		}
	case extensions.SpiderResumed, extensions.BatchAccepted:
		t.moveItems(batch.BatchKey, s)
	default:
	}
}

// countTask counts a task that has ended. If it had failed before, that failure is taken
// off the day and source that it was counted under.
func (t *tally) countTask(document *Day, batch *Batch, s *extensions.Signal) {
	counts := Counts{Pages: oneIf(s.Task.Outcome == extensions.OutcomeDone), Failed: oneIf(s.Kind == extensions.TaskFailed)}
	counts.Counters = s.Task.Counters
	if failure := s.Task.Retried; failure != nil {
		earlier := t.day(DayKey{t.dayOf(failure.Time), failure.Source, batch.BatchKey})
		if earlier == document {
			// A document takes each signal only once, so both changes must go together.
			counts.Failed--
		} else {
			earlier.count(s, Counts{Failed: -1})
		}
	}
	document.countWithElapsed(s, counts, batch)
}

// count adds a signal's counts, unless the document holds that signal already.
func (d *Day) count(s *extensions.Signal, counts Counts) {
	if s.Number > d.LastSignal {
		d.LastSignal = s.Number
		d.Add(counts)
	}
}

// countWithElapsed is like count, and also notes how long the batch had run that day.
func (d *Day) countWithElapsed(s *extensions.Signal, counts Counts, batch *Batch) {
	if s.Number > d.LastSignal {
		d.count(s, counts)
		d.Elapsed = roundMillis(s.Elapsed.Seconds() - batch.DayStarts[d.Day])
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func roundMillis(seconds float64) float64 { return math.Round(seconds*1000) / 1000 }
