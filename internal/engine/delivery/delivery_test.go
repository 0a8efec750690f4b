package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
)

// vetting passes deliveries on unless vet fails.
type vetting struct {
	*crawltest.Recorder
	vet func(*extensions.Delivery) error
}

func (v vetting) Receive(ctx context.Context, d *extensions.Delivery) error {
	if err := v.vet(d); err != nil {
		return err
	}
	return v.Recorder.Receive(ctx, d)
}

func TestDeliveries(t *testing.T) { crawltest.OnEachStore(t, deliveries) }

var deliveries = map[string]func(*crawltest.Suite){
	"a slow subscriber gets every signal in order, and the close last": func(s *crawltest.Suite) {
		c := s.Crawl(s.Site(nil).Numbered(), "tasks.urls = ['SITE/p/{1..5}']"+crawltest.Titles)
		slow := vetting{&crawltest.Recorder{}, func(*extensions.Delivery) error {
			time.Sleep(100 * time.Millisecond)
			return nil
		}}
		c.Job.Subscribers["slow"] = slow
		testenv.Equal(s, c.Run().Lagging, nil)
		page := []extensions.Kind{"response_received", "item_scraped", "task_done"}
		testenv.Equal(s, slow.Kinds(), slices.Concat([]extensions.Kind{"spider_opened"}, slices.Repeat(page, 5), []extensions.Kind{"spider_closed"}))
		for i, signal := range slow.Signals(extensions.Kinds...) {
			testenv.Equal(s, signal.Number, int64(i+1))
		}
		testenv.Equal(s, slow.Signals(extensions.SpiderClosed)[0].Status.Counts.Items, 5)
	},

	"a signal that keeps failing is singled out, named, and passed only on request": func(s *crawltest.Suite) {
		c := s.Crawl(s.Site(nil).Numbered(), "key = ['title']\ntasks.urls = ['SITE/p/{1..9}']"+crawltest.Titles)
		c.Job.Patience = 0
		picky := vetting{&crawltest.Recorder{}, func(d *extensions.Delivery) error {
			if slices.ContainsFunc(d.Signals, func(signal extensions.Signal) bool { return signal.Item != nil && signal.Item.Key == "5" }) {
				return errors.New("cannot take 5")
			}
			return nil
		}}
		feed := delivery.Feed{Name: "picky", Subscriber: picky, Journal: state.NewJournal(s.Store)}
		steps := func() delivery.Cursor {
			for range 40 {
				_, _ = feed.Step(s.Context()) // the cursor keeps the failure
			}
			cursor, err := feed.Journal.OpenCursor(s.Context(), "picky")
			testenv.Check(s, err)
			return cursor
		}
		steps()
		last := c.Run().LastSignal
		stuck := steps()
		testenv.Contains(s, stuck.Error, "item_scraped #", "(s 5)", "cannot take 5")
		skipping := stuck
		skipping.Skip = stuck.Stuck
		testenv.Check(s, feed.Journal.MoveCursor(s.Context(), "picky", stuck, skipping))
		testenv.Equal(s, steps(), delivery.Cursor{Position: last})
		testenv.Equal(s, len(picky.Signals(extensions.ItemScraped)), 8)
	},

	"a subscriber may stop a batch": func(s *crawltest.Suite) {
		site := s.Site(nil)
		site.Handle("*", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		c := s.Crawl(site, "tasks.urls = ['SITE/']"+crawltest.Titles)
		c.Job.Subscribers["budget"] = vetting{&crawltest.Recorder{}, func(d *extensions.Delivery) error {
			d.StopBatch(2, "not this one")
			d.StopBatch(1, "out of credit")
			return nil
		}}
		testenv.Equal(s, c.Run().Reason, "stopped by budget: out of credit")
	},

	"items can wait until their batch is done or accepted": func(s *crawltest.Suite) {
		site := s.Site(map[string]string{"/": "<li id=1>a<li id=2>b<li id=3>c"})
		c := s.Crawl(site, "key = ['sku']\ntasks.urls = ['SITE/']\n"+crawltest.SKUs)
		signals := c.Record(extensions.Subscription{
			Kinds: []extensions.Kind{"item_scraped", "item_removed", "batch_accepted"}, WhenDone: true, Removed: true, ItemFields: true,
		})
		c.Run()
		site.Set("/", "<li id=2>B")
		testenv.Equal(s, c.Run().State, batch.Held)
		testenv.Equal(s, len(signals.Signals()), 3)
		_, err := batch.Accept(s.Context(), s.Store)
		testenv.Check(s, err)
		_, err = engine.Deliver(s.Context(), s.Store, c.Job)
		testenv.Check(s, err)
		var got []string
		for _, signal := range signals.Signals("item_scraped", "item_removed")[3:] {
			got = append(got, fmt.Sprint(signal.Item.Change, " ", signal.Item.Key, signal.Item.Fields.Text("name")))
		}
		testenv.Equal(s, got, []string{"removed 1a", "changed 2B", "removed 3c"})
		testenv.Equal(s, signals.Kinds()[6:], []extensions.Kind{"batch_accepted"})
	},
}
