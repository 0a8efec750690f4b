package sqlite

import (
	"context"
	"encoding/json"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/stats"
)

// daysPerSave is how many days CopyTo holds in memory.
const daysPerSave = 1000

// CopyTo writes every document into another database, and the positions last. It stops
// at the first error.
func (d *Database) CopyTo(ctx context.Context, to stats.Database) error {
	if err := d.copyDays(ctx, to); err != nil {
		return err
	}
	return d.copyStreams(ctx, to)
}

func (d *Database) copyDays(ctx context.Context, to stats.Database) error {
	var days []*stats.Day
	flush := func() error {
		err := to.Save(ctx, nil, days, extensions.Stream{}, 0)
		days = nil
		return err
	}
	err := d.eachDay(ctx, allColumns, "", nil, func(day *stats.Day) error {
		days = append(days, new(*day))
		if len(days) < daysPerSave {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// copyStreams copies each stream's batches and position. It never moves a position back.
func (d *Database) copyStreams(ctx context.Context, to stats.Database) error {
	rows, err := d.db.QueryContext(ctx, `SELECT store, spider, position,
		(SELECT json_group_array(json(document)) FROM batch_stats b WHERE b.store = p.store AND b.spider = p.spider)
		FROM stats_positions p`)
	if err != nil {
		return d.wrap(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var stream extensions.Stream
		var position int64
		var documents []byte
		if err := rows.Scan(&stream.Store, &stream.Spider, &position, &documents); err != nil {
			return d.wrap(err)
		}
		var batches []*stats.Batch
		if err := json.Unmarshal(documents, &batches); err != nil {
			return d.wrap(err)
		}
		// Asking for the position also migrates the stream in the other database.
		known, err := to.Position(ctx, stream)
		if err != nil {
			return err
		}
		if err := to.Save(ctx, batches, nil, stream, max(known, position)); err != nil {
			return err
		}
	}
	return d.wrap(rows.Err())
}
