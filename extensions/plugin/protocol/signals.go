package protocol

import (
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// NewStream converts a stream.
func NewStream(s extensions.Stream) *Stream {
	return &Stream{Store: s.Store, Spider: s.Spider, FormerNames: s.FormerNames}
}

// Native undoes NewStream.
func (s *Stream) Native() extensions.Stream {
	return extensions.Stream{Store: s.GetStore(), Spider: s.GetSpider(), FormerNames: s.GetFormerNames()}
}

// NewSubscription converts a subscription.
func NewSubscription(s extensions.Subscription) *Subscription {
	return &Subscription{
		Kinds:      Map(s.Kinds, func(kind extensions.Kind) string { return string(kind) }),
		ItemFields: s.ItemFields, WhenDone: s.WhenDone, Removed: s.Removed, Resume: s.Resume, Position: s.Position,
		Recounts: s.Recounts, Mirror: s.Mirror, Mirrored: toMillis(s.Mirrored),
	}
}

// Native undoes NewSubscription.
func (s *Subscription) Native() extensions.Subscription {
	return extensions.Subscription{
		Kinds:      Map(s.Kinds, func(kind string) extensions.Kind { return extensions.Kind(kind) }),
		ItemFields: s.ItemFields, WhenDone: s.WhenDone, Removed: s.Removed, Resume: s.Resume, Position: s.Position,
		Recounts: s.Recounts, Mirror: s.Mirror, Mirrored: fromMillis(s.Mirrored),
	}
}

// NewDelivery converts a delivery.
func NewDelivery(d *extensions.Delivery) *Delivery {
	out := &Delivery{Stream: NewStream(d.Stream), After: d.After, Through: d.Through, Signals: Map(d.Signals, newSignal)}
	if p := d.Publication; p != nil {
		out.Publication = &Publication{Time: toMillis(p.Time), Whole: p.Whole, Offset: p.Offset, Last: p.Last}
	}
	return out
}

// Native undoes NewDelivery.
func (d *Delivery) Native() *extensions.Delivery {
	stream := d.Stream.Native()
	signals := Map(d.Signals, func(s *Signal) extensions.Signal { return s.native(stream.Spider) })
	out := &extensions.Delivery{Stream: stream, After: d.After, Through: d.Through, Signals: signals}
	if p := d.Publication; p != nil {
		out.Publication = &extensions.Publication{Time: fromMillis(p.Time), Whole: p.Whole, Offset: p.Offset, Last: p.Last}
	}
	return out
}

// NewReceipt converts the answer that a subscriber has left in a delivery.
func NewReceipt(d *extensions.Delivery) *Receipt {
	convert := func(s extensions.Stop) *Stop { return &Stop{Batch: int64(s.Batch), Reason: validUTF8(s.Reason)} }
	return &Receipt{Stops: Map(d.Stops, convert), Rejections: Map(d.Rejections, validUTF8)}
}

// Answer undoes NewReceipt.
func (r *Receipt) Answer(d *extensions.Delivery) {
	d.Stops = Map(r.Stops, func(s *Stop) extensions.Stop { return extensions.Stop{Batch: int(s.Batch), Reason: s.Reason} })
	d.Rejections = r.Rejections
}

func newSignal(s extensions.Signal) *Signal {
	out := &Signal{Kind: string(s.Kind), Batch: int64(s.Batch), Number: s.Number, Time: toMillis(s.Time), Elapsed: int64(s.Elapsed)}
	_, offset := s.Time.Zone()
	out.UtcOffset = int32(offset)
	if p := s.Status; p != nil {
		c := p.Counts
		out.Status = &Status{
			State: string(p.State), Reason: validUTF8(p.Reason), Slot: toMillis(p.Slot), Baseline: int64(p.Baseline),
			EstimatedFinish: toMillis(p.EstimatedFinish), NextSlot: toMillis(p.NextSlot),
			FailedChecks: Map(p.FailedChecks, validUTF8), EmptySources: p.EmptySources,
			PassedOnFrom: int64(p.PassedOnFrom), GivenUp: p.GivenUp, Counters: p.Counters, Started: toMillis(p.Started),
			Counts: &Counts{
				Tasks: c.Tasks, Done: c.Done, Failed: c.Failed, Gone: c.Gone, Skipped: c.Skipped, Items: c.Items,
				Added: c.Added, Changed: c.Changed, Dropped: c.Dropped, UnchangedPages: c.UnchangedPages, Bytes: c.Bytes,
			},
		}
	}
	if p := s.Response; p != nil {
		out.Response = &ResponseEvent{
			Url: validUTF8(p.URL), Source: p.Source, Status: int32(p.Status),
			Bytes: p.Bytes, Duration: int64(p.Duration), Unchanged: p.Unchanged,
		}
	}
	if p := s.Item; p != nil {
		out.Item = &ItemEvent{
			Source: p.Source, Kind: validUTF8(p.Kind), Key: validUTF8(p.Key), Page: validUTF8(p.Page), Url: validUTF8(p.URL),
			Change: string(p.Change), Reason: p.Reason, Version: p.Version, Size: int64(p.Size), Fields: string(p.Fields),
		}
	}
	if p := s.Task; p != nil {
		out.Task = &TaskEvent{
			Url: validUTF8(p.URL), Source: p.Source, Page: validUTF8(p.Page), Fields: validUTF8(string(p.Fields)),
			Outcome: string(p.Outcome), Attempts: int32(p.Attempts), Error: validUTF8(p.Error), First: p.First, Counters: p.Counters,
		}
		if p.Retried != nil {
			out.Task.RetriedTime = toMillis(p.Retried.Time)
			out.Task.RetriedSource = p.Retried.Source
		}
	}
	return out
}

func (s *Signal) native(spiderName string) extensions.Signal {
	out := extensions.Signal{
		Kind: extensions.Kind(s.Kind), Spider: spiderName, Batch: int(s.Batch), Number: s.Number,
		Time: fromMillis(s.Time), Elapsed: time.Duration(s.Elapsed),
	}
	if p := s.Status; p != nil {
		c := p.GetCounts()
		out.Status = &extensions.Status{
			State: extensions.State(p.State), Reason: p.Reason, Slot: fromMillis(p.Slot), Baseline: int(p.Baseline),
			EstimatedFinish: fromMillis(p.EstimatedFinish), NextSlot: fromMillis(p.NextSlot),
			FailedChecks: p.FailedChecks, EmptySources: p.EmptySources,
			PassedOnFrom: int(p.PassedOnFrom), GivenUp: p.GivenUp, Counters: p.Counters, Started: fromMillis(p.Started),
			Counts: extensions.Counts{
				Tasks: c.GetTasks(), Done: c.GetDone(), Failed: c.GetFailed(), Gone: c.GetGone(), Skipped: c.GetSkipped(),
				Items: c.GetItems(), Added: c.GetAdded(), Changed: c.GetChanged(), Dropped: c.GetDropped(),
				UnchangedPages: c.GetUnchangedPages(), Bytes: c.GetBytes(),
			},
		}
	}
	if p := s.Response; p != nil {
		out.Response = &extensions.Response{
			URL: p.Url, Source: p.Source, Status: int(p.Status), Bytes: p.Bytes, Duration: time.Duration(p.Duration), Unchanged: p.Unchanged,
		}
	}
	if p := s.Item; p != nil {
		out.Item = &extensions.Item{
			Source: p.Source, Kind: p.Kind, Key: p.Key, Page: p.Page, URL: p.Url, Change: extensions.Change(p.Change),
			Reason: p.Reason, Version: p.Version, Size: int(p.Size), Fields: spider.Fields(p.Fields),
		}
	}
	if p := s.Task; p != nil {
		out.Task = &extensions.Task{
			URL: p.Url, Source: p.Source, Page: p.Page, Fields: spider.Fields(p.Fields), Outcome: extensions.Outcome(p.Outcome),
			Attempts: int(p.Attempts), Error: p.Error, First: p.First, Counters: p.Counters,
		}
		if p.RetriedTime != 0 {
			out.Task.Retried = &extensions.Failure{Time: fromMillis(p.RetriedTime), Source: p.RetriedSource}
		}
	}
	return out
}
