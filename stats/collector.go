package stats

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/recrawl/recrawl/extensions"
)

// These keep a batch's document small, whatever the data names.
const (
	maxSources     = 10_000
	maxDropReasons = 200
	otherReasons   = "other"
)

// A Collector is the subscriber that keeps a Database up to date.
type Collector struct {
	Database Database
	Zone     *time.Location
}

// Subscribe resumes from the database's own position, so that an empty one is
// filled from the journal.
func (c *Collector) Subscribe(ctx context.Context, stream extensions.Stream) (extensions.Subscription, error) {
	position, err := c.Database.Position(ctx, stream)
	return extensions.Subscription{Resume: true, Position: position}, err
}

// Receive counts the signals that its documents do not hold yet.
func (c *Collector) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	position, err := c.Database.Position(ctx, delivery.Stream)
	if err != nil {
		return err
	}
	if position < delivery.After {
		return errors.New("the stats database has lost signals that it had; it will be filled again")
	}

	// The first pass only finds out which documents are needed.
	needed := newTally(c.Zone, delivery.Store)
	needed.count(delivery.Signals)
	t := newTally(c.Zone, delivery.Store)
	for key := range needed.batches {
		t.batch(key)
	}
	for key := range needed.days {
		t.days[key] = &Day{DayKey: key}
	}
	batches, days := slices.Collect(maps.Values(t.batches)), slices.Collect(maps.Values(t.days))
	if err := c.Database.Load(ctx, batches, days); err != nil {
		return err
	}
	t.count(delivery.Signals)
	return c.Database.Save(ctx, batches, days, delivery.Stream, max(position, delivery.Through))
}

// A tally applies signals to documents in memory.
type tally struct {
	zone    *time.Location
	store   string
	batches map[BatchKey]*Batch
	days    map[DayKey]*Day

	dayTime time.Time // the last time that dayOf saw
	dayName string
}

func newTally(zone *time.Location, store string) *tally {
	return &tally{zone: zone, store: store, batches: map[BatchKey]*Batch{}, days: map[DayKey]*Day{}}
}

func (t *tally) batch(key BatchKey) *Batch {
	if t.batches[key] == nil {
		t.batches[key] = &Batch{BatchKey: key, Sources: []string{}, Drops: []Drop{}, Statuses: map[string]int64{}, DayStarts: map[string]float64{}}
	}
	return t.batches[key]
}

func (t *tally) dayOf(at time.Time) string {
	if !at.Equal(t.dayTime) {
		t.dayTime, t.dayName = at, at.In(t.zone).Format(DayLayout)
	}
	return t.dayName
}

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
	if b.LastSignal, b.Elapsed = s.Number, roundMillis(s.Elapsed.Seconds()); s.Status != nil {
		b.State = string(s.Status.State)
	}
	switch s.Kind {
	case extensions.SpiderOpened:
		b.StartTime = s.Time
	case extensions.SpiderResumed:
		b.FinishTime, b.FinishReason = nil, nil
	case extensions.SpiderClosed:
		b.FinishTime, b.FinishReason = &s.Time, &s.Status.Reason
	case extensions.ResponseReceived:
		b.Responses, b.Bytes = b.Responses+1, b.Bytes+s.Response.Bytes
		b.Statuses[strconv.Itoa(s.Response.Status)]++
	case extensions.ItemScraped:
		b.ItemsScraped++
		if at, listed := slices.BinarySearch(b.Sources, s.Item.Source); !listed && len(b.Sources) < maxSources {
			b.Sources = slices.Insert(b.Sources, at, s.Item.Source)
		}
	case extensions.ItemDropped:
		b.ItemsDropped++
		b.countDrop(s.Item.Reason)
	case extensions.SpiderError:
		b.SpiderErrors++
	case extensions.TaskDone, extensions.TaskFailed:
		if s.Task.Retried != nil {
			b.TasksFailed--
		}
		if s.Kind == extensions.TaskFailed {
			b.TasksFailed++
		}
	default:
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

func (t *tally) countByDay(batch *Batch, s *extensions.Signal) {
	day := t.dayOf(s.Time)
	add := func(day, source string, counts Counts) *Day {
		key := DayKey{day, source, batch.BatchKey}
		document := t.days[key]
		if document == nil {
			document = &Day{DayKey: key}
			t.days[key] = document
		}
		if s.Number <= document.LastSignal {
			return &Day{}
		}
		document.LastSignal = s.Number
		document.Add(counts)
		return document
	}

	switch s.Kind {
	case extensions.ResponseReceived:
		add(day, s.Response.Source, Counts{Bytes: s.Response.Bytes})
	case extensions.ItemScraped:
		counts := Counts{Items: 1, Added: one(s.Item.Change == extensions.Added), Changed: one(s.Item.Change == extensions.Changed)}
		add(day, s.Item.Source, counts).Elapsed = roundMillis(s.Elapsed.Seconds() - batch.DayStarts[day])
	case extensions.TaskDone, extensions.TaskFailed:
		counts := Counts{Pages: one(s.Task.Outcome == extensions.OutcomeDone), Failed: one(s.Kind == extensions.TaskFailed)}
		// A document takes each signal once, so both changes to one go together.
		if earlier := s.Task.Retried; earlier != nil && t.dayOf(earlier.Time) == day && earlier.Source == s.Task.Source {
			counts.Failed--
		} else if earlier != nil {
			add(t.dayOf(earlier.Time), earlier.Source, Counts{Failed: -1})
		}
		add(day, s.Task.Source, counts).Elapsed = roundMillis(s.Elapsed.Seconds() - batch.DayStarts[day])
	case extensions.SpiderClosed:
		for _, source := range s.Status.EmptySources {
			add(day, source, Counts{})
		}
	default:
	}
}

func one(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

func roundMillis(seconds float64) float64 { return math.Round(seconds*1000) / 1000 }
