package storetest

import (
	"errors"
	"math"
	"sync"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func taskRow(id byte, host string, priority int) store.TaskRow {
	return store.TaskRow{ID: store.TaskID{id}, Host: host, Priority: priority, Data: []byte{id}}
}

func (s *suite) addTasks(rows ...store.TaskRow) (added int) {
	s.Helper()
	s.update(func(tx store.Tx) (err error) {
		added, err = tx.AddTasks(1, rows)
		return err
	})
	return added
}

func (s *suite) claim(host string, minPriority, limit int, want ...byte) []store.TaskRow {
	s.Helper()
	rows, err := s.store.Claim(s.Context(), 1, host, minPriority, limit)
	testenv.Check(s, err)
	var got []byte
	for _, row := range rows {
		got = append(got, row.Data...)
	}
	testenv.Equal(s, got, want)
	return rows
}

func (s *suite) finish(outcome extensions.Outcome, rows ...store.TaskRow) error {
	for i := range rows {
		rows[i].Outcome = outcome
	}
	return s.store.Update(s.Context(), func(tx store.Tx) error { return tx.FinishTasks(1, rows) })
}

var contract = map[string]func(*suite){
	"workers share an id": func(s *suite) {
		testenv.Equal(s, s.open().Stream(), extensions.Stream{Store: s.store.Stream().Store, Spider: "s"})
		testenv.Equal(s, len(s.store.Stream().Store) >= 16, true)
	},

	"values are scoped, ordered and deleted": func(s *suite) {
		s.update(func(tx store.Tx) error {
			return errors.Join(
				tx.PutValues(1, []store.Value{{Key: "b", Data: []byte("2")}, {Key: "a.$京", Data: []byte("1")}, {Key: "c", Data: []byte("3")}}),
				tx.PutValues(2, []store.Value{{Key: "a", Data: []byte("other")}}),
				tx.PutValues(1, []store.Value{{Key: "c"}, {Key: "b", Data: []byte("4")}}))
		})
		testenv.Equal(s, get(s, func(r store.Reader) ([][]byte, error) { return r.Values(1, []string{"b", "c", "a", "b"}) }), [][]byte{[]byte("4"), nil, nil, []byte("4")})
		testenv.Equal(s, get(s, func(r store.Reader) ([]store.Value, error) { return r.ScanValues(1, "a", 9) }),
			[]store.Value{{Key: "a.$京", Data: []byte("1")}, {Key: "b", Data: []byte("4")}})
	},

	"a failed update leaves nothing": func(s *suite) {
		s.addTasks(taskRow(1, "h", 0))
		held, refusal := s.claim("h", math.MinInt, 1, 1), errors.New("no")
		held[0].Outcome = extensions.OutcomeDone
		err := s.store.Update(s.Context(), func(tx store.Tx) error {
			_, err := tx.AddTasks(1, []store.TaskRow{taskRow(2, "h", 0)})
			return errors.Join(err, tx.FinishTasks(1, held), tx.Append([]store.Entry{{Last: 1, Batch: 1, Data: []byte("x")}}), refusal)
		})
		testenv.Equal(s, errors.Is(err, refusal), true)
		testenv.Equal(s, get(s, func(r store.Reader) ([]store.Entry, error) { return r.ScanJournal(0, 9) }), nil)
		s.claim("h", math.MinInt, 9)
		testenv.Check(s, s.finish(extensions.OutcomeDone, held...))
	},

	"updates of many workers do not interleave": func(s *suite) {
		var running sync.WaitGroup
		for range 3 {
			worker := s.open()
			running.Go(func() {
				for range 10 {
					err := worker.Update(s.Context(), func(tx store.Tx) error {
						old, err := tx.Values(0, []string{"n"})
						if err != nil {
							return err
						}
						return tx.PutValues(0, []store.Value{{Key: "n", Data: append(old[0], 'x')}})
					})
					if err != nil {
						s.Error(err)
					}
				}
			})
		}
		running.Wait()
		testenv.Equal(s, len(get(s, func(r store.Reader) ([][]byte, error) { return r.Values(0, []string{"n"}) })[0]), 30)
	},

	"tasks are claimed by host, priority and age": func(s *suite) {
		testenv.Equal(s, s.addTasks(taskRow(9, "b", 0), taskRow(8, "b", -1), taskRow(7, "b", 0), taskRow(6, "a", 0), taskRow(9, "b", 5)), 4)
		testenv.Equal(s, get(s, func(r store.Reader) ([]string, error) { return r.ScanHosts(1, "", 9) }), []string{"a", "b"})
		testenv.Equal(s, get(s, func(r store.Reader) ([]string, error) { return r.ScanHosts(1, "a", 9) }), []string{"b"})
		s.claim("b", math.MinInt, 1, 9)
		testenv.Equal(s, s.addTasks(taskRow(5, "b", 2), taskRow(7, "b", 0)), 1)
		s.claim("b", 0, 9, 5, 7)
		s.claim("b", math.MinInt, 9, 8)
		s.claim("b", math.MinInt, 9)
		testenv.Check(s, s.store.Release(s.Context()))
		s.claim("b", math.MinInt, 9, 5, 9, 7, 8)
	},

	"only a held task can be finished, once": func(s *suite) {
		s.addTasks(taskRow(1, "h", 0), taskRow(2, "h", 0), taskRow(3, "h", 0))
		released := s.claim("h", math.MinInt, 1, 1)
		testenv.Check(s, s.store.Release(s.Context()))
		testenv.Equal(s, errors.Is(s.finish(extensions.OutcomeDone, released...), store.ErrLost), true)
		held := s.claim("h", math.MinInt, 2, 1, 2)
		testenv.Check(s, errors.Join(s.finish(extensions.OutcomeDone, held[0]), s.finish(extensions.OutcomeFailed, held[1])))
		testenv.Equal(s, errors.Is(s.finish(extensions.OutcomeDone, held[0]), store.ErrLost), true)
		testenv.Equal(s, s.addTasks(taskRow(1, "h", 0)), 0)

		outcomes := get(s, func(r store.Reader) ([][]extensions.Outcome, error) {
			return r.Outcomes(1, []store.RequestID{{1}, {2}, {3}, {4}})
		})
		testenv.Equal(s, outcomes, [][]extensions.Outcome{{"done"}, {"failed"}, {""}, nil})
		unread := func() []store.TaskRow {
			return get(s, func(r store.Reader) ([]store.TaskRow, error) { return r.ScanUnfetched(1, store.TaskID{}, 9) })
		}
		testenv.Equal(s, unread(), []store.TaskRow{{ID: store.TaskID{2}, Outcome: extensions.OutcomeFailed, Data: []byte{2}}})
		s.update(func(tx store.Tx) error { return tx.RequeueTasks(1, []store.TaskRow{taskRow(2, "h", 0)}) })
		s.claim("h", math.MinInt, 9, 3, 2)
		testenv.Equal(s, unread(), nil)
	},

	"the first item of an id wins, unless it is unknown": func(s *suite) {
		item := func(key string, version uint64, change extensions.Change) store.ItemRow {
			return store.ItemRow{
				ID: store.NewItemID("京东", "", key), Version: version, Compare: math.MaxUint64, Previous: 3, Change: change,
				Batch: 1, Request: store.RequestID{7}, Page: "p", URL: "u", ScrapedAt: time.UnixMilli(5), Size: 9,
			}
		}
		add := func(rows ...store.ItemRow) (added []bool) {
			s.update(func(tx store.Tx) (err error) {
				added, err = tx.AddItems(1, rows)
				return err
			})
			return added
		}
		testenv.Equal(s, add(item("b", 1, "added"), item("b", 2, "added"), item("aaa", 1, "unknown"), item("c", 1, "added")), []bool{true, false, true, true})
		testenv.Equal(s, add(item("b", 3, "added"), item("aaa", 4, "changed")), []bool{false, true})
		s.update(func(tx store.Tx) error { return tx.DeleteItems(1, []batch.ItemID{item("c", 0, "").ID}) })
		testenv.Equal(s, get(s, func(r store.Reader) ([]store.ItemRow, error) { return r.ScanItems(1, "", 9) }), []store.ItemRow{item("aaa", 4, "changed"), item("b", 1, "added")})
		testenv.Equal(s, get(s, func(r store.Reader) ([]store.ItemRow, error) {
			return r.Items(1, []batch.ItemID{"none", item("b", 0, "").ID})
		}),
			[]store.ItemRow{{}, {Version: 1, Compare: math.MaxUint64, Previous: 3}})
	},

	"dropping a batch spares the others, versions and pages": func(s *suite) {
		ref := store.VersionRef{ID: "i", Version: math.MaxUint64}
		s.update(func(tx store.Tx) (err error) {
			for number := 1; number <= 2; number++ {
				_, taskErr := tx.AddTasks(number, []store.TaskRow{taskRow(1, "h", 0)})
				_, itemErr := tx.AddItems(number, []store.ItemRow{{ID: "i", Version: 1}})
				err = errors.Join(err, taskErr, itemErr, tx.PutValues(number, []store.Value{{Key: "k", Data: []byte("v")}}),
					tx.Append([]store.Entry{{Last: int64(number), Batch: number, Data: []byte("e")}}))
			}
			return errors.Join(err, tx.PutVersions([]store.Version{{VersionRef: ref, Fields: "{}"}}), tx.PutPages([]store.PageRow{{Request: store.RequestID{1}, Data: []byte("p")}}))
		})
		testenv.Check(s, s.store.DropBatch(s.Context(), 1))
		for number, want := range map[int]int{1: 0, 2: 3} {
			testenv.Equal(s, want, get(s, func(r store.Reader) (int, error) {
				hosts, hostErr := r.ScanHosts(number, "", 9)
				items, itemErr := r.ScanItems(number, "", 9)
				values, valueErr := r.ScanValues(number, "", 9)
				return len(hosts) + len(items) + len(values), errors.Join(hostErr, itemErr, valueErr)
			}))
		}
		testenv.Equal(s, get(s, func(r store.Reader) ([]store.Entry, error) { return r.ScanJournal(0, 9) }), []store.Entry{{Last: 2, Batch: 2, Data: []byte("e")}})
		testenv.Equal(s, get(s, func(r store.Reader) ([]spider.Fields, error) { return r.Versions([]store.VersionRef{{ID: "i"}, ref}) }), []spider.Fields{"", "{}"})
		testenv.Equal(s, get(s, func(r store.Reader) ([]store.RequestID, error) { return r.ScanPages(store.RequestID{}, 9) }), []store.RequestID{{1}})
	},

	"one worker leads at a time": func(s *suite) {
		_, resign, err := s.store.Lead(s.Context())
		testenv.Check(s, err)
		rival := s.open()
		_, _, err = rival.Lead(s.Context())
		testenv.Equal(s, errors.As(err, new(*batch.LedError)), true)
		testenv.Contains(s, err, "process ")
		resign()
		_, resign, err = rival.Lead(s.Context())
		testenv.Check(s, err)
		resign()
	},
}
