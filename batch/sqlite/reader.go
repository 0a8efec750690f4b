package sqlite

import (
	"bytes"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// A reader is a store.Reader. CROSS JOIN makes SQLite start from the keys.
type reader struct{ *conn }

// scan collects rows up to a limit, or to store.ScanBytes.
func scan[T any](r reader, query string, limit int, arguments []any, parse func(row []any) (T, int)) (rows []T, err error) {
	size := 0
	err = r.queryWhile(query, arguments, func(row []any) bool {
		parsed, bytes := parse(row)
		rows, size = append(rows, parsed), size+bytes
		return len(rows) < limit && size < store.ScanBytes
	})
	return rows, err
}

func (r reader) Values(number int, keys []string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	return values, r.lookup("SELECT n, data FROM keys CROSS JOIN vals WHERE batch = ? AND key = a", len(keys),
		func(i int, to []any) []any { return append(to, keys[i]) }, []any{int64(number)},
		func(i int, row []any) { values[i] = blob(row[0]) })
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
	lastVariant := bytes.Repeat([]byte{0xff}, len(store.TaskID{})-len(store.RequestID{}))
	return outcomes, r.lookup("SELECT n, outcome FROM keys CROSS JOIN tasks WHERE batch = ? AND id BETWEEN a AND b", len(requests),
		func(i int, to []any) []any { return append(to, requests[i][:], append(requests[i][:], lastVariant...)) }, []any{int64(number)},
		func(i int, row []any) { outcomes[i] = append(outcomes[i], extensions.Outcome(text(row[0]))) })
}

func (r reader) ScanFinished(number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	return r.scanTasks("WHERE outcome != ''", number, after, limit)
}

func (r reader) ScanUnfetched(number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	return r.scanTasks("INDEXED BY unread_tasks WHERE data IS NOT NULL", number, after, limit)
}

func (r reader) scanTasks(which string, number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	return scan(r, "SELECT id, outcome, data FROM tasks "+which+" AND batch = ? AND id > ? ORDER BY id",
		limit, []any{int64(number), after[:]}, func(row []any) (store.TaskRow, int) {
			return store.TaskRow{ID: store.TaskID(blob(row[0])), Outcome: extensions.Outcome(text(row[1])), Data: blob(row[2])}, len(blob(row[2]))
		})
}

func (r reader) Items(number int, ids []store.ItemID) ([]store.ItemRow, error) {
	items := make([]store.ItemRow, len(ids))
	return items, r.lookup("SELECT n, version, compare, previous FROM keys CROSS JOIN items WHERE batch = ? AND id = a", len(ids),
		func(i int, to []any) []any { return append(to, []byte(ids[i])) }, []any{int64(number)},
		func(i int, row []any) { items[i] = itemVersions(row) })
}

func itemVersions(row []any) store.ItemRow {
	return store.ItemRow{Version: uint64(integer(row[0])), Compare: uint64(integer(row[1])), Previous: uint64(integer(row[2]))}
}

func (r reader) ScanItems(number int, after store.ItemID, limit int) ([]store.ItemRow, error) {
	return scan(r, `SELECT version, compare, previous, id, change, scraped_in, request, page, url, scraped_at, size
		FROM items WHERE batch = ? AND id > ? ORDER BY id`, limit, []any{int64(number), append([]byte{}, after...)},
		func(row []any) (store.ItemRow, int) {
			item := itemVersions(row)
			item.ID, item.Change, item.Batch = store.ItemID(blob(row[3])), extensions.Change(text(row[4])), int(integer(row[5]))
			item.Request, item.Page, item.URL = store.RequestID(blob(row[6])), text(row[7]), text(row[8])
			item.ScrapedAt, item.Size = time.UnixMilli(integer(row[9])), int(integer(row[10]))
			return item, len(item.URL)
		})
}

func (r reader) Versions(refs []store.VersionRef) ([]spider.Fields, error) {
	fields := make([]spider.Fields, len(refs))
	return fields, r.lookup("SELECT n, fields FROM keys CROSS JOIN versions WHERE id = a AND version = b", len(refs),
		func(i int, to []any) []any { return append(to, []byte(refs[i].ID), int64(refs[i].Version)) }, nil,
		func(i int, row []any) { fields[i] = spider.Fields(text(row[0])) })
}

func (r reader) Pages(requests []store.RequestID) ([][]byte, error) {
	pages := make([][]byte, len(requests))
	return pages, r.lookup("SELECT n, data FROM keys CROSS JOIN pages WHERE request = a", len(requests),
		func(i int, to []any) []any { return append(to, requests[i][:]) }, nil,
		func(i int, row []any) { pages[i] = blob(row[0]) })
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
