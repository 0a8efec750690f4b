package sqlite

import (
	"context"
	"math"

	"github.com/recrawl/recrawl/batch/store"
)

// claims records which queued tasks are held. It lives in memory: only the leader
// claims, so when it dies all of its tasks are free again with nothing to write.
type claims struct {
	held    map[int64]hostQueue // by ticket
	cursors map[hostQueue]*cursor
}

// A hostQueue names the queued tasks of one host in one batch.
type hostQueue struct {
	batch int
	host  string
}

// A position is a task's place in its host's queue. Tickets rise as tasks are added.
type position struct{ rank, ticket int64 }

// rankOf turns a priority into a number that sorts higher priorities first.
func rankOf(priority int) int64 { return ^int64(priority) }

// priorityOf undoes rankOf.
func priorityOf(rank int64) int { return int(^rank) }

// A cursor says where the next claim starts reading a queue. Every task up to its
// position is held. A queue has a cursor only while some of its tasks are held.
type cursor struct {
	position
	held int
}

func (c *claims) reset() {
	c.held = map[int64]hostQueue{}
	c.cursors = map[hostQueue]*cursor{}
}

// rewind moves a queue's cursor back if a new task sorts before it.
func (c *claims) rewind(queue hostQueue, added position) {
	if cursor := c.cursors[queue]; cursor != nil && added.rank < cursor.rank {
		cursor.position = position{added.rank, added.ticket - 1}
	}
}

// cursorOf returns a copy of a queue's cursor, or else one at the start of the queue.
func (c *claims) cursorOf(queue hostQueue) cursor {
	if known := c.cursors[queue]; known != nil {
		return *known
	}
	return cursor{position: position{rank: math.MinInt64}}
}

// hold records claimed tasks, and the cursor that has moved past them.
func (c *claims) hold(queue hostQueue, tasks []store.TaskRow, moved cursor) {
	for _, task := range tasks {
		c.held[task.Ticket] = queue
	}
	moved.held += len(tasks)
	if moved.held > 0 {
		c.cursors[queue] = &moved
	}
}

// finish forgets tasks that have left the queue.
func (c *claims) finish(tickets []int64) {
	for _, ticket := range tickets {
		queue := c.held[ticket]
		delete(c.held, ticket)
		cursor := c.cursors[queue]
		cursor.held--
		if cursor.held == 0 {
			delete(c.cursors, queue)
		}
	}
}

// Claim implements store.Store.
func (s *Store) Claim(ctx context.Context, number int, host string, minPriority, limit int) (tasks []store.TaskRow, err error) {
	const query = `SELECT rank, ticket, id, data FROM queue
		WHERE batch = ? AND host = ? AND (rank, ticket) > (?, ?) AND rank <= ? ORDER BY rank, ticket`
	err = s.withConn(ctx, s.writer, func(c *conn) error {
		queue := hostQueue{number, host}
		cursor := s.claims.cursorOf(queue)
		arguments := []any{int64(number), host, cursor.rank, cursor.ticket, rankOf(minPriority)}
		size := 0
		err := c.queryWhile(query, arguments, func(row []any) bool {
			cursor.position = position{integer(row[0]), integer(row[1])}
			if _, held := s.claims.held[cursor.ticket]; !held {
				data := blob(row[3])
				size += len(data)
				tasks = append(tasks, store.TaskRow{
					ID: store.TaskID(blob(row[2])), Host: host, Priority: priorityOf(cursor.rank), Data: data, Ticket: cursor.ticket,
				})
			}
			return len(tasks) < limit && size < store.ScanBytes
		})
		if err != nil {
			return err
		}
		s.claims.hold(queue, tasks, cursor)
		return nil
	})
	return tasks, err
}

// Release implements store.Store.
func (s *Store) Release(ctx context.Context) error {
	return s.withConn(ctx, s.writer, func(*conn) error {
		s.claims.reset()
		return nil
	})
}
