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
	},
}

const format1Schema = `
CREATE TABLE positions (store TEXT, spider TEXT, position INTEGER NOT NULL, PRIMARY KEY (store, spider));
CREATE TABLE batch_stats (store TEXT, spider TEXT, batch INTEGER, document TEXT NOT NULL, PRIMARY KEY (store, spider, batch));
CREATE TABLE daily_stats (day TEXT, source TEXT, store TEXT, spider TEXT, batch INTEGER,
	items INTEGER, added INTEGER, changed INTEGER, pages INTEGER, failed INTEGER, bytes INTEGER, elapsed_seconds REAL,
	last_signal INTEGER, PRIMARY KEY (day, source, store, spider, batch)) WITHOUT ROWID`
