package sqlite

import (
	"time"

	"github.com/recrawl/recrawl/batch/store"
)

// A tx is a store.Tx.
type tx struct {
	reader
	claims *claims
	// finished has the tickets to take out of claims once the transaction has committed.
	finished  []int64
	announces bool
}

// each runs write for every row, until one fails.
func each[T any](rows []T, write func(*T) error) error {
	for i := range rows {
		if err := write(&rows[i]); err != nil {
			return err
		}
	}
	return nil
}

// write is exec for a statement whose count of changed rows does not matter.
func (t *tx) write(statement string, arguments ...any) error {
	_, err := t.exec(statement, arguments...)
	return err
}

func (t *tx) Now() time.Time { return time.Now() }

func (t *tx) PutValues(number int, values []store.Value) error {
	return each(values, func(v *store.Value) error {
		if v.Data == nil {
			return t.write("DELETE FROM vals WHERE batch = ? AND key = ?", int64(number), v.Key)
		}
		return t.write("INSERT OR REPLACE INTO vals VALUES (?, ?, ?)", int64(number), v.Key, v.Data)
	})
}

func (t *tx) AddTasks(number int, tasks []store.TaskRow) (int, error) {
	return t.enqueue("INSERT OR IGNORE INTO tasks VALUES (?, ?, '', NULL)", number, tasks)
}

func (t *tx) RequeueTasks(number int, tasks []store.TaskRow) error {
	_, err := t.enqueue("UPDATE tasks SET outcome = '', data = NULL WHERE batch = ? AND id = ? AND outcome != ''", number, tasks)
	return err
}

// enqueue runs the statement admit for each task, and queues those for which it changed a row.
func (t *tx) enqueue(admit string, number int, tasks []store.TaskRow) (queued int, err error) {
	if len(tasks) == 0 {
		return 0, nil
	}
	var nextTicket int64
	if err := t.query("SELECT next_ticket FROM meta", nil, func(row []any) { nextTicket = integer(row[0]) }); err != nil {
		return 0, err
	}
	err = each(tasks, func(task *store.TaskRow) error {
		changed, err := t.exec(admit, int64(number), task.ID[:])
		if err != nil || changed == 0 {
			return err
		}
		at := position{rank: rankOf(task.Priority), ticket: nextTicket}
		nextTicket++
		queued++
		if task.Outcome != "" {
			return t.putOutcome(number, task)
		}
		t.claims.rewind(hostQueue{number, task.Host}, at)
		return t.write("INSERT INTO queue VALUES (?, ?, ?, ?, ?, ?)", int64(number), task.Host, at.rank, at.ticket, task.ID[:], task.Data)
	})
	if err != nil || queued == 0 {
		return queued, err
	}
	return queued, t.write("UPDATE meta SET next_ticket = ?", nextTicket)
}

func (t *tx) FinishTasks(number int, tasks []store.TaskRow) error {
	return each(tasks, func(task *store.TaskRow) error {
		deleted, err := t.exec("DELETE FROM queue WHERE batch = ? AND host = ? AND rank = ? AND ticket = ?",
			int64(number), task.Host, rankOf(task.Priority), task.Ticket)
		if err != nil {
			return err
		}
		if _, held := t.claims.held[task.Ticket]; !held || deleted == 0 {
			return store.ErrLost
		}
		t.finished = append(t.finished, task.Ticket)
		return t.putOutcome(number, task)
	})
}

func (t *tx) putOutcome(number int, task *store.TaskRow) error {
	var data any
	if task.Unfetched() {
		data = task.Data
	}
	return t.write("UPDATE tasks SET outcome = ?, data = ? WHERE batch = ? AND id = ?", string(task.Outcome), data, int64(number), task.ID[:])
}

func (t *tx) AddItems(number int, items []store.ItemRow) ([]bool, error) {
	added := make([]bool, 0, len(items))
	err := each(items, func(item *store.ItemRow) error {
		changed, err := t.exec(`INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
			version = excluded.version, compare = excluded.compare, previous = excluded.previous, change = excluded.change,
			scraped_in = excluded.scraped_in, request = excluded.request, page = excluded.page, url = excluded.url,
			scraped_at = excluded.scraped_at, size = excluded.size WHERE change = 'unknown'`,
			int64(number), []byte(item.ID), int64(item.Version), int64(item.Compare), int64(item.Previous), string(item.Change),
			int64(item.Batch), item.Request[:], item.Page, item.URL, item.ScrapedAt.UnixMilli(), int64(item.Size))
		added = append(added, changed > 0)
		return err
	})
	return added, err
}

func (t *tx) DeleteItems(number int, ids []store.ItemID) error {
	return each(ids, func(id *store.ItemID) error {
		return t.write("DELETE FROM items WHERE batch = ? AND id = ?", int64(number), []byte(*id))
	})
}

func (t *tx) PutVersions(versions []store.Version) error {
	return each(versions, func(v *store.Version) error {
		if v.Fields == "" {
			return t.write("DELETE FROM versions WHERE id = ? AND version = ?", []byte(v.ID), int64(v.Version))
		}
		return t.write("INSERT OR IGNORE INTO versions VALUES (?, ?, ?)", []byte(v.ID), int64(v.Version), string(v.Fields))
	})
}

func (t *tx) PutPages(pages []store.PageRow) error {
	return each(pages, func(page *store.PageRow) error {
		if page.Data == nil {
			return t.write("DELETE FROM pages WHERE request = ?", page.Request[:])
		}
		return t.write("INSERT INTO pages VALUES (?, ?) ON CONFLICT DO UPDATE SET data = excluded.data", page.Request[:], page.Data)
	})
}

func (t *tx) Append(entries []store.Entry) error {
	return each(entries, func(entry *store.Entry) error {
		return t.write("INSERT OR REPLACE INTO journal VALUES (?, ?, ?)", entry.Last, int64(entry.Batch), entry.Data)
	})
}
