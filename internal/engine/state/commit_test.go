package state_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

const host = "shop.example"

// A desk works on batches by hand, with no network.
type desk struct {
	*testing.T
	store  store.Store
	writer *state.Writer
	plan   state.Plan
}

// atDesk runs a test on a store in memory, and on a stub clock.
func atDesk(t *testing.T, test func(d *desk)) {
	synctest.Test(t, func(t *testing.T) {
		s, err := sqlite.OpenMemory(t.Context(), "s")
		testenv.Check(t, err)
		defer func() { testenv.Check(t, s.Close()) }()
		test(&desk{T: t, store: s})
	})
}

func taskRow(path string) store.TaskRow {
	_, row := state.NewFirstTask(spider.Task{URL: "http://" + host + path}, nil)
	return row
}

// open starts a batch with first tasks, and claims them.
func (d *desk) open(plan state.Plan, paths ...string) []*state.Task {
	record, err := state.Open(d.Context(), d.store, plan)
	testenv.Check(d, err)
	d.plan = plan
	d.resume(record.Number)
	var rows []store.TaskRow
	for _, path := range paths {
		rows = append(rows, taskRow(path))
	}
	_, err = d.writer.AddFirstTasks(d.Context(), rows, nil, true)
	testenv.Check(d, err)
	return d.claim()
}

func (d *desk) resume(number int) {
	var err error
	d.writer, err = state.Resume(d.Context(), d.store, number, d.plan)
	testenv.Check(d, err)
}

func (d *desk) claim() (tasks []*state.Task) {
	rows, err := d.store.Claim(d.Context(), d.writer.Joined.Number, host, math.MinInt, 100)
	testenv.Check(d, err)
	for _, row := range rows {
		task, err := state.DecodeTask(row)
		testenv.Check(d, err)
		tasks = append(tasks, task)
	}
	return tasks
}

// done is the outcome of a page with items, each given as "key=name".
func done(task *state.Task, items ...string) *state.Outcome {
	o := &state.Outcome{Task: task, End: extensions.OutcomeDone, URL: task.URL, Source: "s"}
	for _, item := range items {
		key, name, _ := strings.Cut(item, "=")
		row := store.ItemRow{ID: store.NewItemID("s", "", key), Version: state.Hash(name) | 1, Compare: state.Hash(name), Request: task.ID.Request()}
		o.Items = append(o.Items, state.ScrapedItem{Row: row, Source: "s", Fields: spider.NewFields("name", name)})
	}
	return o
}

func (d *desk) commit(outcomes ...*state.Outcome) state.Record {
	record, _, err := d.writer.Commit(d.Context(), outcomes, 0)
	testenv.Check(d, err)
	return record
}

func (d *desk) newest() state.Record {
	record, err := state.Find(d.Context(), d.store, state.Newest)
	testenv.Check(d, err)
	return record
}

func (d *desk) close(checks state.Checks) state.Record {
	testenv.Check(d, d.writer.Close(d.Context(), checks))
	return d.newest()
}

func (d *desk) signals() (kinds []extensions.Kind) {
	signals, _, err := state.NewJournal(d.store).Signals(d.Context(), 0, &extensions.Subscription{})
	testenv.Check(d, err)
	for _, signal := range signals {
		kinds = append(kinds, signal.Kind)
	}
	return kinds
}

func (d *desk) items(s store.Store, batch int) (items []string) {
	for item, err := range state.Items(d.Context(), s, batch, "") {
		testenv.Check(d, err)
		items = append(items, item.Key+"="+item.Fields.Text("name"))
	}
	return items
}

var noChecks = state.Checks{MaxDrop: 1, MaxFillDrop: 1, MaxFailed: 1}

func TestACommitStoresItemsLinksCountsAndSignalsTogether(t *testing.T) {
	atDesk(t, func(d *desk) {
		tasks := d.open(state.Plan{}, "/a", "/b")
		first := done(tasks[0], "1=kettle", "1=twin")
		first.Links = []store.TaskRow{taskRow("/b"), taskRow("/c"), taskRow("/c")}
		failed := &state.Outcome{Task: tasks[1], End: extensions.OutcomeFailed, Cause: "HTTP 500", URL: tasks[1].URL}
		testenv.Equal(d, d.commit(first, failed).Counts, extensions.Counts{Tasks: 3, Done: 1, Failed: 1, Items: 1, Added: 1, Dropped: 1})
		testenv.Equal(d, d.items(d.store, 1), []string{"1=kettle"})
		testenv.Equal(d, d.signals(), []extensions.Kind{"spider_opened", "item_scraped", "item_dropped", "task_done", "task_failed"})
	})
}

func TestACommitOfALostTaskLeavesNothing(t *testing.T) {
	atDesk(t, func(d *desk) {
		tasks := d.open(state.Plan{}, "/a")
		testenv.Check(d, d.store.Release(d.Context()))
		_, _, err := d.writer.Commit(d.Context(), []*state.Outcome{done(tasks[0], "1=kettle")}, 0)
		testenv.Equal(d, errors.Is(err, store.ErrLost), true)
		testenv.Equal(d, d.items(d.store, 1), nil)
		testenv.Equal(d, d.signals(), []extensions.Kind{"spider_opened"})
	})
}

func TestAWorkerOfAnEarlierRoundCannotCommit(t *testing.T) {
	atDesk(t, func(d *desk) {
		tasks := d.open(state.Plan{}, "/a")
		_, err := state.Cancel(d.Context(), d.store)
		testenv.Check(d, err)
		_, err = state.Retry(d.Context(), d.store)
		testenv.Check(d, err)
		_, _, err = d.writer.Commit(d.Context(), []*state.Outcome{done(tasks[0])}, 0)
		testenv.Equal(d, errors.Is(err, state.ErrEnded), true)
	})
}

func TestACommitStopsAtMaxPages(t *testing.T) {
	atDesk(t, func(d *desk) {
		tasks := d.open(state.Plan{}, "/a", "/b", "/c")
		record, committed, err := d.writer.Commit(d.Context(), []*state.Outcome{done(tasks[0]), done(tasks[1]), done(tasks[2])}, 2)
		testenv.Check(d, err)
		testenv.Equal(d, []int64{int64(len(committed)), record.Counts.Done, record.Unfinished()}, []int64{2, 2, 1})
	})
}

func TestElapsedTimeLeavesOutDowntime(t *testing.T) {
	atDesk(t, func(d *desk) {
		tasks := d.open(state.Plan{}, "/a", "/b")
		time.Sleep(time.Minute)
		halfway := d.commit(done(tasks[0]))
		testenv.Equal(d, time.Until(halfway.EstimatedFinish()), time.Minute)
		time.Sleep(time.Hour)
		d.resume(1)
		time.Sleep(2 * time.Minute)
		d.commit(done(tasks[1]))
		record := d.close(noChecks)
		testenv.Equal(d, []time.Duration{record.Elapsed, record.FinishedAt.Sub(record.StartedAt)}, []time.Duration{3 * time.Minute, 63 * time.Minute})
	})
}

func TestItemsAreComparedWithTheBaseline(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.commit(done(d.open(state.Plan{}, "/")[0], "1=a", "2=b", "3=c"))
		d.close(noChecks)
		d.commit(done(d.open(state.Plan{}, "/")[0], "1=a", "2=B", "4=d"))
		record := d.close(noChecks)
		testenv.Equal(d, []int64{record.Counts.Items, record.Counts.Added, record.Counts.Changed, record.Removed}, []int64{3, 1, 1, 1})
	})
}

func TestDeferredLinksWaitForTheirLevelAndAreResolvedOnce(t *testing.T) {
	atDesk(t, func(d *desk) {
		tasks := d.open(state.Plan{}, "/a", "/b")
		first := done(tasks[0])
		var err error
		first.Deferral, err = state.Defer(tasks[0], tasks[0].URL, []spider.Task{{URL: "http://other.example/"}}, 0)
		testenv.Check(d, err)
		testenv.Equal(d, state.HasDueLinks(new(d.commit(first))), false)
		record := d.commit(done(tasks[1]))
		testenv.Equal(d, []bool{state.HasDueLinks(&record), record.Complete()}, []bool{true, false})

		due, err := d.writer.DueLinks(d.Context())
		testenv.Check(d, err)
		resolved := done(due[0].Task())
		resolved.Resolves = due[0]
		record = d.commit(resolved)
		testenv.Equal(d, record.Counts, extensions.Counts{Tasks: 2, Done: 2})
		testenv.Equal(d, record.Complete(), true)
		_, _, err = d.writer.Commit(d.Context(), []*state.Outcome{resolved}, 0)
		testenv.Equal(d, errors.Is(err, store.ErrLost), true)
	})
}

// failingWrites lets a number of transactions through.
type failingWrites struct {
	store.Store
	left int
}

var errKilled = errors.New("killed")

func (f *failingWrites) Update(ctx context.Context, write func(store.Tx) error) error {
	if f.left == 0 {
		return errKilled
	}
	f.left--
	return f.Store.Update(ctx, write)
}

func TestReadingTheCumulativeItemsWritesNothing(t *testing.T) {
	atDesk(t, func(d *desk) {
		d.commit(done(d.open(state.Plan{Incremental: true}, "/")[0], "1=a", "2=b"))
		d.close(noChecks)
		tasks := d.open(state.Plan{Incremental: true}, "/")
		d.commit(done(tasks[0], "2=B", "3=c"))
		// The process dies between closing the batch and merging it.
		dying := &failingWrites{Store: d.store, left: 3}
		writer, err := state.Resume(d.Context(), dying, 2, d.plan)
		testenv.Check(d, err)
		testenv.Equal(d, errors.Is(writer.Close(d.Context(), noChecks), errKilled), true)
		testenv.Equal(d, d.items(dying, state.Cumulative), []string{"1=a", "2=B", "3=c"})
	})
}
