package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"

	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

// A conn runs cached statements on one connection. It calls the driver itself,
// since a commit runs thousands, and database/sql's locks and conversions would
// cost as much as they do. Arguments are int64, string, []byte or nil.
type conn struct {
	store      *Store
	session    *sql.Conn
	statements map[string]driver.Stmt
	arguments  []driver.NamedValue
	// changedRows is set by each statement that changes a row.
	changedRows bool
}

func (s *Store) connect(cacheKiB int) (*conn, error) {
	session, err := s.file.DB.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	c := &conn{store: s, session: session, statements: map[string]driver.Stmt{}}
	if _, err := c.exec(fmt.Sprintf("PRAGMA cache_size = -%d", cacheKiB)); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (c *conn) close() (err error) {
	for _, statement := range c.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.session.Close())
}

// run puts the arguments in c.arguments, and calls use with the query's prepared statement.
func (c *conn) run(query string, arguments []any, use func(driver.Stmt) error) error {
	c.arguments = c.arguments[:0]
	for i, value := range arguments {
		c.arguments = append(c.arguments, driver.NamedValue{Ordinal: i + 1, Value: value})
	}
	defer clear(c.arguments)
	err := c.session.Raw(func(raw any) error {
		statement, err := c.prepare(raw.(driver.Conn), query)
		if err != nil {
			return err
		}
		return use(statement)
	})
	return c.store.wrap(err)
}

func (c *conn) prepare(raw driver.Conn, query string) (driver.Stmt, error) {
	if cached := c.statements[query]; cached != nil {
		return cached, nil
	}
	statement, err := raw.Prepare(query)
	if err != nil {
		return nil, err
	}
	c.statements[query] = statement
	return statement, nil
}

// exec returns the number of rows changed.
func (c *conn) exec(query string, arguments ...any) (changed int, err error) {
	err = c.run(query, arguments, func(statement driver.Stmt) error {
		result, err := statement.(driver.StmtExecContext).ExecContext(context.Background(), c.arguments)
		if err != nil {
			return err
		}
		count, err := result.RowsAffected()
		changed = int(count)
		c.changedRows = c.changedRows || count > 0
		return err
	})
	return changed, err
}

// query visits every row. The slice is reused from row to row.
func (c *conn) query(query string, arguments []any, visit func(row []any)) error {
	return c.queryWhile(query, arguments, func(row []any) bool {
		visit(row)
		return true
	})
}

// queryWhile is like query, but stops when visit returns false.
func (c *conn) queryWhile(query string, arguments []any, visit func(row []any) bool) error {
	return c.run(query, arguments, func(statement driver.Stmt) error {
		rows, err := statement.(driver.StmtQueryContext).QueryContext(context.Background(), c.arguments)
		if err != nil {
			return err
		}
		width := len(rows.Columns())
		values := make([]driver.Value, width)
		row := make([]any, width)
		for {
			err := rows.Next(values)
			if errors.Is(err, io.EOF) {
				return rows.Close()
			}
			if err != nil {
				return errors.Join(err, rows.Close())
			}
			for i, value := range values {
				row[i] = value
			}
			more := visit(row)
			if !more {
				return rows.Close()
			}
		}
	})
}

// transact runs work between the statement begin and a commit. It rolls back after an
// error or a panic.
func (c *conn) transact(begin string, work func() error) error {
	if _, err := c.exec(begin); err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			_, _ = c.exec("ROLLBACK") // SQLite may have rolled back already
		}
	}()
	if err := work(); err != nil {
		return err
	}
	_, err := c.exec("COMMIT")
	committed = err == nil
	return err
}

// update runs work in a transaction that may write. Every write must go through it.
func (c *conn) update(work func() error) error {
	if err := c.store.file.CheckWritable(); err != nil {
		return err
	}
	return c.transact("BEGIN IMMEDIATE", func() error {
		c.changedRows = false
		if err := work(); err != nil || !c.changedRows {
			return err
		}
		err := c.session.Raw(func(raw any) error { return sqlitefile.Stamp(context.Background(), raw.(driver.Conn)) })
		if err != nil {
			return c.store.wrap(err)
		}
		// A commit may run a checkpoint, which must not write into a file that was put back meanwhile.
		return c.store.file.Check()
	})
}

// integer, text and blob read a column, and give the zero value for NULL.

func integer(value any) int64 {
	number, _ := value.(int64)
	return number
}

func text(value any) string {
	s, _ := value.(string)
	return s
}

func blob(value any) []byte {
	b, _ := value.([]byte)
	return b
}
