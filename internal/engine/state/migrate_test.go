package state_test

import (
	"errors"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"golang.org/x/sync/errgroup"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

type named = map[string]any

func encode(t testing.TB, value any) []byte {
	data, err := cbor.Marshal(value)
	testenv.Check(t, err)
	return data
}

// writeFormat1 stores a stopped batch as format 1 did, with the links of one page parked.
func writeFormat1(s *crawltest.Suite, site *crawltest.Site) {
	link := spider.Task{URL: site.URL + "/p/1", Method: "GET", Page: "p"}
	parked := map[int]any{1: spider.Task{URL: site.URL + "/", State: site.URL + "/", Page: "p"}, 3: fetch.Own, 4: []spider.Task{link}}
	record := named{
		"Spider": "s", "Number": 1, "State": "stopped", "Counts": extensions.Counts{Tasks: 1, Done: 1}, "SourceDone": true, "Begun": true,
		"Parked": map[int]int{0: 1}, "RoundStart": named{"Finished": 0, "Elapsed": 0}, "StartedAt": "2027-01-04T12:00:00.5+08:00",
	}
	testenv.Check(s, s.Store.Update(s.Context(), func(tx store.Tx) error {
		_, err := tx.AddTasks(1, []store.TaskRow{{ID: store.TaskID{1}, Host: "<parked>0", Data: encode(s, parked)}})
		testenv.Check(s, err)
		testenv.Check(s, tx.PutValues(1, []store.Value{
			{Key: "source/s", Data: encode(s, named{"Tasks": 1, "Drops": named{"Items": 2}, "Pages": named{"p": named{"Items": 3, "Filled": named{"URL": 1}}}})},
			{Key: "note/p", Data: encode(s, named{"Page": "p", "Note": spider.Note{Field: "price"}, "URL": "u", "Pages": 4})},
		}))
		return tx.PutValues(0, []store.Value{
			{Key: "head", Data: encode(s, named{"Newest": 1, "Signals": 0, "Unfolded": named{"Batch": 0, "Round": 0}})},
			{Key: "batch/0000000001", Data: encode(s, record)},
			{Key: "calendar", Data: encode(s, named{"Schedule": "@daily UTC", "Missed": []named{{"Why": "down"}}})},
		})
	}))
}

func checkUpgraded(s *crawltest.Suite, site *crawltest.Site) {
	_, total, err := state.Tallies(s.Context(), s.Store, 1)
	testenv.Check(s, err)
	testenv.Equal(s, total, &state.Tally{Tasks: 1, Drops: map[string]int64{"Items": 2}, Pages: map[string]*state.Fill{"p": {Items: 3, Filled: map[string]int64{"URL": 1}}}})
	notes, err := state.Notes(s.Context(), s.Store, 1)
	testenv.Check(s, err)
	testenv.Equal(s, notes, []state.Note{{Page: "p", Note: spider.Note{Field: "price"}, URL: "u", Pages: 4}})
	calendar, err := state.ReadCalendar(s.Context(), s.Store)
	testenv.Check(s, err)
	testenv.Equal(s, calendar, state.Calendar{Schedule: "@daily UTC", Missed: []state.MissedSlot{{Why: "down"}}})

	c := s.Crawl(site, "max_depth = 1\ntasks.urls = ['SITE/']"+crawltest.Titles)
	summary := c.Retry()
	testenv.Equal(s, crawltest.Counted(summary), extensions.Counts{Tasks: 2, Done: 2, Items: 1, Added: 1})
	testenv.Equal(s, summary.StartedAt.UTC().Format(time.StampMilli), "Jan  4 04:00:00.500")
}

func TestUpgrade(t *testing.T) {
	crawltest.OnEachStore(t, map[string]func(*crawltest.Suite){
		"it goes on after being cut off at each transaction": func(s *crawltest.Suite) {
			site := s.Site(nil).Numbered()
			writeFormat1(s, site)
			cuts := 0
			for errors.Is(state.Upgrade(s.Context(), &failingWrites{Store: s.Store, left: cuts}), errKilled) {
				cuts++
				testenv.Check(s, s.Store.Release(s.Context()))
			}
			testenv.Equal(s, cuts > 10, true)
			testenv.Check(s, state.Upgrade(s.Context(), &failingWrites{Store: s.Store}))
			checkUpgraded(s, site)
		},

		"several processes may run it at once": func(s *crawltest.Suite) {
			site := s.Site(nil).Numbered()
			workers := []store.Store{s.Open(), s.Open(), s.Open()}
			writeFormat1(s, site)
			var upgrading errgroup.Group
			for _, worker := range workers {
				upgrading.Go(func() error { return state.Upgrade(s.Context(), worker) })
			}
			testenv.Check(s, upgrading.Wait())
			checkUpgraded(s, site)
		},

		"a newer format is refused": func(s *crawltest.Suite) {
			testenv.Check(s, s.Store.Update(s.Context(), func(tx store.Tx) error {
				return tx.PutValues(0, []store.Value{{Key: "format", Data: encode(s, state.Format+1)}})
			}))
			testenv.Contains(s, state.Upgrade(s.Context(), s.Store), "upgrade recrawl")
		},
	})
}
