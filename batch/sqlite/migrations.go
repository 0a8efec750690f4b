package sqlite

import "github.com/recrawl/recrawl/internal/base/sqlitefile"

// migrations lead from an empty file to today's format. A released one never changes.
// See docs/formats.md for how to add one.
var migrations = sqlitefile.Migrations{
	// Format 1.
	{sqlitefile.SQL(format1Schema)},
	// Format 2 has the same tables.
	{},
}

// Rows that can be large are in rowid tables: SQLite reads the whole of a
// WITHOUT ROWID row to compare its key.
const format1Schema = `
CREATE TABLE meta (id TEXT NOT NULL, next_ticket INTEGER NOT NULL, leader TEXT NOT NULL);
INSERT INTO meta VALUES (lower(hex(randomblob(16))), 1, '');

CREATE TABLE vals (batch INTEGER, key TEXT, data BLOB NOT NULL, PRIMARY KEY (batch, key)) WITHOUT ROWID;

CREATE TABLE tasks (batch INTEGER, id BLOB, outcome TEXT NOT NULL, data BLOB, PRIMARY KEY (batch, id)) WITHOUT ROWID;
CREATE INDEX unread_tasks ON tasks (batch, id) WHERE data IS NOT NULL;
CREATE TABLE queue (batch INTEGER, host TEXT, rank INTEGER, ticket INTEGER, id BLOB NOT NULL, data BLOB NOT NULL,
	PRIMARY KEY (batch, host, rank, ticket)) WITHOUT ROWID;

CREATE TABLE items (batch INTEGER, id BLOB, version INTEGER, compare INTEGER, previous INTEGER, change TEXT,
	scraped_in INTEGER, request BLOB, page TEXT, url TEXT, scraped_at INTEGER, size INTEGER,
	PRIMARY KEY (batch, id)) WITHOUT ROWID;
CREATE TABLE versions (id BLOB NOT NULL, version INTEGER NOT NULL, fields TEXT NOT NULL, UNIQUE (id, version));
CREATE TABLE pages (request BLOB NOT NULL UNIQUE, data BLOB NOT NULL);

CREATE TABLE journal (last INTEGER PRIMARY KEY, batch INTEGER NOT NULL, data BLOB NOT NULL);
CREATE INDEX journal_by_batch ON journal (batch)`
