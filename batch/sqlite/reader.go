package sqlite

import (
	"bytes"
	"slices"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// A reader is a store.Reader. Its lookups use CROSS JOIN, which makes SQLite loop over
// the keys and seek each in the table, never the other way round.
type reader struct{ *conn }

// scan collects rows up to a limit, or to store.ScanBytes. parse returns a row and its size in bytes.
func scan[T any](r reader, query string, limit int, arguments []any, parse func(row []any) (T, int)) (rows []T, err error) {
	total := 0
	err = r.queryWhile(query, arguments, func(row []any) bool {
		parsed, size := parse(row)
		rows = append(rows, parsed)
		total += size
		return len(rows) < limit && total < store.ScanBytes
	})
	return rows, err
}

func (r reader) Values(number int, keys []string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	find := lookup{"SELECT n, data FROM keys CROSS JOIN vals WHERE batch = ? AND key = a", []any{int64(number)}}
	err := find.run(r.conn, len(keys),
		func(i int, to []any) []any { return append(to, keys[i]) },
		func(i int, row []any) { values[i] = blob(row[0]) })
	return values, err
}

func (r reader) ScanValues(number int, after string, limit int) ([]store.Value, error) {
	return scan(r, "SELECT key, data FROM vals WHERE batch = ? AND key > ? ORDER BY key", limit, []any{int64(number), after},
		func(row []any) (store.Value, int) {
			return store.Value{Key: text(row[0]), Data: blob(row[1])}, len(blob(row[1]))
		})
}

// ScanHosts seeks from host to host, however many tasks lie between.
func (r reader) ScanHosts(number int, after string, limit int) ([]string, error) {
	return scan(r, `WITH RECURSIVE hosts(name) AS (
			SELECT (SELECT min(host) FROM queue WHERE batch = ?1 AND host > ?2)
			UNION ALL SELECT (SELECT min(host) FROM queue WHERE batch = ?1 AND host > name) FROM hosts WHERE name IS NOT NULL)
		SELECT name FROM hosts WHERE name IS NOT NULL`, limit, []any{int64(number), after},
		func(row []any) (string, int) { return text(row[0]), 0 })
}

func (r reader) Outcomes(number int, requests []store.RequestID) ([][]extensions.Outcome, error) {
	outcomes := make([][]extensions.Outcome, len(requests))
	// The ids of a request's tasks all start with the request's id.
	highestSuffix := bytes.Repeat([]byte{0xff}, len(store.TaskID{})-len(store.RequestID{}))
	find := lookup{"SELECT n, outcome FROM keys CROSS JOIN tasks WHERE batch = ? AND id BETWEEN a AND b", []any{int64(number)}}
	err := find.run(r.conn, len(requests),
		func(i int, to []any) []any {
			first := requests[i][:]
			last := slices.Concat(first, highestSuffix)
			return append(to, first, last)
		},
		func(i int, row []any) { outcomes[i] = append(outcomes[i], extensions.Outcome(text(row[0]))) })
	return outcomes, err
}

func (r reader) ScanFinished(number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	return r.scanTasks("WHERE outcome != ''", number, after, limit)
}

func (r reader) ScanUnfetched(number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	return r.scanTasks("INDEXED BY unread_tasks WHERE data IS NOT NULL", number, after, limit)
}

func (r reader) scanTasks(where string, number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	return scan(r, "SELECT id, outcome, data FROM tasks "+where+" AND batch = ? AND id > ? ORDER BY id",
		limit, []any{int64(number), after[:]}, func(row []any) (store.TaskRow, int) {
			task := store.TaskRow{ID: store.TaskID(blob(row[0])), Outcome: extensions.Outcome(text(row[1])), Data: blob(row[2])}
			return task, len(task.Data)
		})
}

func (r reader) Items(number int, ids []store.ItemID) ([]store.ItemRow, error) {
	items := make([]store.ItemRow, len(ids))
	find := lookup{"SELECT n, version, compare, previous FROM keys CROSS JOIN items WHERE batch = ? AND id = a", []any{int64(number)}}
	err := find.run(r.conn, len(ids),
		func(i int, to []any) []any { return append(to, []byte(ids[i])) },
		func(i int, row []any) { items[i] = itemVersions(row) })
	return items, err
}

func itemVersions(row []any) store.ItemRow {
	return store.ItemRow{Version: uint64(integer(row[0])), Compare: uint64(integer(row[1])), Previous: uint64(integer(row[2]))}
}

func (r reader) ScanItems(number int, after store.ItemID, limit int) ([]store.ItemRow, error) {
	const query = `SELECT version, compare, previous, id, change, scraped_in, request, page, url, scraped_at, size
		FROM items WHERE batch = ? AND id > ? ORDER BY id`
	start := append([]byte{}, after...) // never nil, which the driver would bind as NULL
	return scan(r, query, limit, []any{int64(number), start}, func(row []any) (store.ItemRow, int) {
		item := itemVersions(row)
		item.ID = store.ItemID(blob(row[3]))
		item.Change = extensions.Change(text(row[4]))
		item.Batch = int(integer(row[5]))
		item.Request = store.RequestID(blob(row[6]))
		item.Page = text(row[7])
		item.URL = text(row[8])
		item.ScrapedAt = time.UnixMilli(integer(row[9]))
		item.Size = int(integer(row[10]))
		return item, len(item.URL)
	})
}

func (r reader) Versions(refs []store.VersionRef) ([]spider.Fields, error) {
	fields := make([]spider.Fields, len(refs))
	find := lookup{query: "SELECT n, fields FROM keys CROSS JOIN versions WHERE id = a AND version = b"}
	err := find.run(r.conn, len(refs),
		func(i int, to []any) []any { return append(to, []byte(refs[i].ID), int64(refs[i].Version)) },
		func(i int, row []any) { fields[i] = spider.Fields(text(row[0])) })
	return fields, err
}

func (r reader) Pages(requests []store.RequestID) ([][]byte, error) {
	pages := make([][]byte, len(requests))
	find := lookup{query: "SELECT n, data FROM keys CROSS JOIN pages WHERE request = a"}
	err := find.run(r.conn, len(requests),
		func(i int, to []any) []any { return append(to, requests[i][:]) },
		func(i int, row []any) { pages[i] = blob(row[0]) })
	return pages, err
}

func (r reader) ScanPages(after store.RequestID, limit int) ([]store.RequestID, error) {
	return scan(r, "SELECT request FROM pages WHERE request > ? ORDER BY request", limit, []any{after[:]},
		func(row []any) (store.RequestID, int) { return store.RequestID(blob(row[0])), 0 })
}

func (r reader) ScanJournal(after int64, limit int) ([]store.Entry, error) {
	return scan(r, "SELECT last, batch, data FROM journal WHERE last > ? ORDER BY last", limit, []any{after},
		func(row []any) (store.Entry, int) {
			return store.Entry{Last: integer(row[0]), Batch: int(integer(row[1])), Data: blob(row[2])}, len(blob(row[2]))
		})
}
