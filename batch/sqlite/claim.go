package sqlite

import (
	"context"
	"math"

	"github.com/recrawl/recrawl/batch/store"
)

// claims live in memory: only the leader claims, and when it dies they are all
// free again with nothing to write.
type claims struct {
	held    map[int64]lane // by ticket
	cursors map[lane]*cursor
}

type lane struct {
	batch int
	host  string
}

// A position orders a lane's queue.
type position struct{ rank, ticket int64 }

// rank sorts higher priorities first, and is its own inverse.
func rank(priority int) int64 { return ^int64(priority) }

// A cursor lets a claim pass over the tasks that are held: all up to it are.
type cursor struct {
	position
	held int
}

func (c *claims) reset() { c.held, c.cursors = map[int64]lane{}, map[lane]*cursor{} }

func (c *claims) arrived(in lane, at position) {
	if cursor := c.cursors[in]; cursor != nil && at.rank < cursor.rank {
		cursor.position = position{at.rank, at.ticket - 1}
	}
}

func (c *claims) finish(tickets []int64) {
	for _, ticket := range tickets {
		in := c.held[ticket]
		delete(c.held, ticket)
		if c.cursors[in].held--; c.cursors[in].held == 0 {
			delete(c.cursors, in)
		}
	}
}

// Claim implements store.Store.
func (s *Store) Claim(ctx context.Context, number int, host string, minPriority, limit int) (tasks []store.TaskRow, err error) {
	err = s.with(ctx, s.writer, func(c *conn) error {
		in, at, size := lane{number, host}, cursor{position: position{rank: math.MinInt64}}, 0
		if known := s.claims.cursors[in]; known != nil {
			at = *known
		}
		err := c.queryWhile(`SELECT rank, ticket, id, data FROM queue
			WHERE batch = ? AND host = ? AND (rank, ticket) > (?, ?) AND rank <= ? ORDER BY rank, ticket`,
			[]any{int64(number), host, at.rank, at.ticket, rank(minPriority)}, func(row []any) bool {
				at.position = position{integer(row[0]), integer(row[1])}
				if _, held := s.claims.held[at.ticket]; !held {
					task := store.TaskRow{ID: store.TaskID(blob(row[2])), Host: host, Priority: int(^at.rank), Data: blob(row[3]), Ticket: at.ticket}
					tasks, size = append(tasks, task), size+len(task.Data)
				}
				return len(tasks) < limit && size < store.ScanBytes
			})
		if err != nil {
			return err
		}
		for _, task := range tasks {
			s.claims.held[task.Ticket] = in
		}
		if at.held += len(tasks); at.held > 0 {
			s.claims.cursors[in] = &at
		}
		return nil
	})
	return tasks, err
}

// Release implements store.Store.
func (s *Store) Release(ctx context.Context) error {
	return s.with(ctx, s.writer, func(*conn) error {
		s.claims.reset()
		return nil
	})
}
