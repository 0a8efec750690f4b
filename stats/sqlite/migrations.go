package sqlite

import "github.com/recrawl/recrawl/internal/base/sqlitefile"

// migrations lead from an empty file to today's format. A released one never changes.
// See docs/formats.md for how to add one.
var migrations = sqlitefile.Migrations{
	// Format 1.
	{sqlitefile.SQL(format1Schema)},
	// Format 2.
	{
		// A recrawl of format 1 does not check the format again when it reconnects.
		// Each of its transactions writes to positions, and so fails after this.
		sqlitefile.SQL("ALTER TABLE positions RENAME TO stats_positions"),
		sqlitefile.SQL(indexByBatch),
		sqlitefile.SQL(addHeldItems),
		sqlitefile.SQL("ALTER TABLE daily_stats ADD COLUMN counters TEXT"),
		sqlitefile.SQL(markForRecount),
	},
}

const format1Schema = `
CREATE TABLE positions (store TEXT, spider TEXT, position INTEGER NOT NULL, PRIMARY KEY (store, spider));
CREATE TABLE batch_stats (store TEXT, spider TEXT, batch INTEGER, document TEXT NOT NULL, PRIMARY KEY (store, spider, batch));
CREATE TABLE daily_stats (day TEXT, source TEXT, store TEXT, spider TEXT, batch INTEGER,
	items INTEGER, added INTEGER, changed INTEGER, pages INTEGER, failed INTEGER, bytes INTEGER, elapsed_seconds REAL,
	last_signal INTEGER, PRIMARY KEY (day, source, store, spider, batch)) WITHOUT ROWID`

const indexByBatch = `
CREATE INDEX batch_stats_by_batch ON batch_stats (spider, batch);
CREATE INDEX daily_stats_by_batch ON daily_stats (spider, batch)`

const addHeldItems = `
ALTER TABLE daily_stats ADD COLUMN held_items INTEGER NOT NULL DEFAULT 0;
ALTER TABLE daily_stats ADD COLUMN held_added INTEGER NOT NULL DEFAULT 0;
ALTER TABLE daily_stats ADD COLUMN held_changed INTEGER NOT NULL DEFAULT 0;
UPDATE daily_stats SET held_items = items, held_added = added, held_changed = changed, items = 0, added = 0, changed = 0
WHERE (store, spider, batch) IN (SELECT store, spider, batch FROM batch_stats WHERE document ->> 'state' IN ('held', 'stopped'))`

// markForRecount has every journal read again. Format 1 skipped or mixed up batches after a
// restore, and the stats alone do not show where.
const markForRecount = `
UPDATE batch_stats SET document = json_set(document, '$.recount', json('true'));
UPDATE stats_positions SET position = 0`
