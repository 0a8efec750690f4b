package mongo

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/migrate"
	"github.com/recrawl/recrawl/internal/base/mongodb/mongotest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/stats"
)

var (
	ours   = extensions.Stream{Store: "ours", Spider: "s"}
	theirs = extensions.Stream{Store: "theirs", Spider: "s"}
)

// mark returns a step that sets a field in the stream's days.
func mark(field string) migrate.Step[streamStats] {
	return func(ctx context.Context, s streamStats) error {
		_, err := s.days.UpdateMany(ctx, bson.M{"store": s.stream.Store, "spider": s.stream.Spider}, bson.M{"$set": bson.M{field: true}})
		return err
	}
}

var nextMigrations = append(slices.Clone(migrations), migrate.Migration[streamStats]{mark("a"), mark("b")})

func open(t *testing.T, uri string, list migrationList) *Database {
	d, err := Open(uri)
	testenv.Check(t, err)
	d.migrations = list
	t.Cleanup(func() { testenv.Check(t, d.Close(context.Background())) })
	return d
}

// saveFormat1 gives each stream a held batch of one day with 10 items, and the position 7.
func saveFormat1(t *testing.T, uri string) *Database {
	d := open(t, uri, migrations[:1])
	for _, stream := range []extensions.Stream{ours, theirs} {
		key := stats.DayKey{Day: "2027-01-01", Source: "a", BatchKey: stats.BatchKey{Store: stream.Store, Spider: "s", Batch: 1}}
		batches := []*stats.Batch{{BatchKey: key.BatchKey, State: "held"}}
		testenv.Check(t, d.Save(t.Context(), batches, []*stats.Day{{DayKey: key, Counts: stats.Counts{Items: 10, Added: 3}}}, stream, 7))
	}
	_, err := d.days.UpdateMany(t.Context(), bson.M{}, bson.M{"$unset": bson.M{"held_items": ""}})
	testenv.Check(t, err)
	return d
}

func checkPosition(t *testing.T, d *Database, stream extensions.Stream, want int64) {
	t.Helper()
	position, err := d.Position(t.Context(), stream)
	testenv.Check(t, err)
	testenv.Equal(t, position, want)
}

func checkOnlyOursIsMigrated(t *testing.T, older, newer *Database) {
	t.Helper()
	checkPosition(t, newer, ours, 0)
	var moved, recounted []string
	held := bson.M{"items": 0, "added": 0, "held_items": 10, "held_added": 3}
	testenv.Check(t, newer.days.Distinct(t.Context(), "store", held).Decode(&moved))
	testenv.Check(t, newer.batches.Distinct(t.Context(), "store", bson.M{"recount": true}).Decode(&recounted))
	testenv.Equal(t, [][]string{moved, recounted}, [][]string{{"ours"}, {"ours"}})
	var marked []string
	testenv.Check(t, newer.days.Distinct(t.Context(), "store", bson.M{"a": true, "b": true}).Decode(&marked))
	testenv.Equal(t, marked, []string{"ours"})

	rows, err := stats.Report(t.Context(), newer, stats.Filter{}, stats.ByDay)
	testenv.Check(t, err)
	testenv.Equal(t, rows, []stats.Row{{Day: "2027-01-01", Source: "a", Counts: stats.Counts{HeldItems: 20}, Batches: 2}})

	_, err = older.Position(t.Context(), ours)
	testenv.Contains(t, err, "upgrade recrawl")
	checkPosition(t, older, theirs, 7)
}

func TestStreamsAreMigratedOneByOne(t *testing.T) {
	server := mongotest.Start(t)
	t.Run("cut off after each write", func(t *testing.T) {
		for writes := 0; ; writes++ {
			name := fmt.Sprint("cut", writes)
			older := saveFormat1(t, server.URI(name))
			var err error
			server.CutOff(t, name, writes, func(uri string) { _, err = open(t, uri, nextMigrations).Position(t.Context(), ours) })
			checkOnlyOursIsMigrated(t, older, open(t, server.URI(name), nextMigrations))
			if err == nil {
				testenv.Equal(t, writes >= 4, true)
				return
			}
			testenv.Contains(t, err, "failCommand")
		}
	})
	t.Run("by several at once", func(t *testing.T) {
		uri := server.URI("together")
		older := saveFormat1(t, uri)
		var group errgroup.Group
		for range 4 {
			d := open(t, uri, nextMigrations)
			group.Go(func() error {
				_, err := d.Position(t.Context(), ours)
				return err
			})
		}
		testenv.Check(t, group.Wait())
		checkOnlyOursIsMigrated(t, older, open(t, uri, nextMigrations))
	})
	t.Run("a new stream gets the indexes and the format", func(t *testing.T) {
		uri := server.URI("new")
		d := open(t, uri, migrations)
		checkPosition(t, d, ours, 0)
		indexes, err := d.days.Indexes().ListSpecifications(t.Context())
		testenv.Check(t, err)
		testenv.Equal(t, len(indexes), 4)
		_, err = open(t, uri, migrations[:1]).Position(t.Context(), ours)
		testenv.Contains(t, err, "upgrade recrawl")
	})
}
