package sqlite

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/stats"
)

var stream = extensions.Stream{Store: "x", Spider: "s"}

func open(t *testing.T, path string) *Database {
	d, err := Open(t.Context(), path)
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, d.Close(context.Background())) })
	return d
}

func TestAWriterOfFormat1FailsWhenItReconnects(t *testing.T) {
	path := filepath.Join(t.TempDir(), "stats.db")
	older, err := sqlitefile.Open(t.Context(), path, migrations[:1])
	testenv.Check(t, err)
	defer func() { testenv.Check(t, older.Close()) }()
	older.SetMaxIdleConns(0)
	const savePosition = "INSERT OR REPLACE INTO positions VALUES ('x', 's', ?)"
	_, err = older.ExecContext(t.Context(), savePosition, 7)
	testenv.Check(t, err)

	d := open(t, path)
	_, err = older.ExecContext(t.Context(), savePosition, 8)
	testenv.Contains(t, err, "no such table")
	position, err := d.Position(t.Context(), stream)
	testenv.Check(t, err)
	testenv.Equal(t, position, 0)
}

func TestFormat1HasItsItemsHeldAndIsMarkedForRecount(t *testing.T) {
	path := filepath.Join(t.TempDir(), "stats.db")
	older, err := sqlitefile.Open(t.Context(), path, migrations[:1])
	testenv.Check(t, err)
	var keys []stats.BatchKey
	for i, state := range []string{"done", "held", "stopped", "running"} {
		keys = append(keys, stats.BatchKey{Store: "x", Spider: "s", Batch: i + 1})
		_, err = older.ExecContext(t.Context(), "INSERT INTO batch_stats VALUES ('x', 's', ?, json_object('state', ?))", i+1, state)
		testenv.Check(t, err)
		_, err = older.ExecContext(t.Context(), "INSERT INTO daily_stats VALUES ('2027-01-01', 'a', 'x', 's', ?, 10, 3, 2, 1, 0, 0, 0, 7)", i+1)
		testenv.Check(t, err)
	}
	testenv.Check(t, older.Close())

	d := open(t, path)
	days, err := d.DaysOf(t.Context(), keys)
	testenv.Check(t, err)
	batches, err := d.Batches(t.Context(), []stats.BatchRange{{Spider: "s", From: 1, To: 4}})
	testenv.Check(t, err)
	var got []string
	for i, day := range days {
		got = append(got, fmt.Sprint(day.Items, day.Added, day.Changed, day.HeldItems, day.HeldAdded, day.HeldChanged, batches[i].Recount))
	}
	testenv.Equal(t, got, []string{"10 3 2 0 0 0 true", "0 0 0 10 3 2 true", "0 0 0 10 3 2 true", "10 3 2 0 0 0 true"})
}

func TestSaveRefusesAFileThatANewerRecrawlHasMigrated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "stats.db")
	d := open(t, path)
	d.db.SetMaxIdleConns(0)
	newer, err := sqlitefile.Open(t.Context(), path, append(slices.Clone(migrations), nil))
	testenv.Check(t, err)
	testenv.Check(t, newer.Close())
	testenv.Contains(t, d.Save(t.Context(), nil, nil, stream, 1), "upgrade recrawl")
}

// A failing database fails one of its calls, and counts them all.
type failing struct {
	stats.Database
	failAt, calls int
}

func (f *failing) call() error {
	f.calls++
	if f.calls == f.failAt {
		return errors.New("it is down")
	}
	return nil
}

func (f *failing) Position(context.Context, extensions.Stream) (int64, error) { return 0, f.call() }

func (f *failing) Save(context.Context, []*stats.Batch, []*stats.Day, extensions.Stream, int64) error {
	return f.call()
}

func TestCopyToStopsAtTheFirstError(t *testing.T) {
	from := open(t, sqlitefile.InMemory)
	var days []*stats.Day
	for i := range daysPerSave + 1 {
		days = append(days, &stats.Day{DayKey: stats.DayKey{Day: "2027-01-01", Source: fmt.Sprint(i)}})
	}
	testenv.Check(t, from.Save(t.Context(), nil, days, stream, 5))
	// A whole copy saves days twice, asks for the position, and saves the stream.
	for failAt := 1; failAt <= 4; failAt++ {
		to := &failing{failAt: failAt}
		testenv.Contains(t, from.CopyTo(t.Context(), to), "it is down")
		testenv.Equal(t, to.calls, failAt)
	}
}
