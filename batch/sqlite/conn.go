package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A conn runs cached statements on one connection. It calls the driver itself,
// since a commit runs thousands, and database/sql's locks and conversions would
// cost as much as they do. Arguments are int64, string, []byte or nil.
type conn struct {
	store      *Store
	session    *sql.Conn
	statements map[string]driver.Stmt
	arguments  []driver.NamedValue
}

func (s *Store) connect(cacheKiB int) (*conn, error) {
	session, err := s.db.Conn(context.Background())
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

func (c *conn) run(query string, arguments []any, use func(driver.Stmt) error) error {
	c.arguments = c.arguments[:0]
	for i, value := range arguments {
		c.arguments = append(c.arguments, driver.NamedValue{Ordinal: i + 1, Value: value})
	}
	defer clear(c.arguments)
	return c.store.wrap(c.session.Raw(func(raw any) (err error) {
		statement := c.statements[query]
		if statement == nil {
			if statement, err = raw.(driver.Conn).Prepare(query); err != nil {
				return err
			}
			c.statements[query] = statement
		}
		return use(statement)
	}))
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
		return err
	})
	return changed, err
}

func (c *conn) query(query string, arguments []any, visit func(row []any)) error {
	return c.queryWhile(query, arguments, func(row []any) bool {
		visit(row)
		return true
	})
}

func (c *conn) queryWhile(query string, arguments []any, visit func(row []any) bool) error {
	return c.run(query, arguments, func(statement driver.Stmt) error {
		rows, err := statement.(driver.StmtQueryContext).QueryContext(context.Background(), c.arguments)
		if err != nil {
			return err
		}
		values, row := make([]driver.Value, len(rows.Columns())), make([]any, len(rows.Columns()))
		for more := true; more; more = visit(row) {
			if err := rows.Next(values); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return errors.Join(err, rows.Close())
			}
			for i, value := range values {
				row[i] = value
			}
		}
		return rows.Close()
	})
}

// lookup runs a query for count keys, many at a time. The query reads them from
// keys(n, a) or keys(n, a, b), where n counts from 0, and selects n first. Its
// own parameters come after those of the keys.
func (c *conn) lookup(query string, count int, key func(i int, to []any) []any, own []any, visit func(i int, row []any)) error {
	var arguments []any
	for start := 0; start < count; {
		size := 1
		for size*8 <= min(count-start, 64) {
			size *= 8
		}
		arguments = arguments[:0]
		for i := range size {
			arguments = key(start+i, arguments)
		}
		err := c.query(keysTable(size, len(arguments)/size)+query, append(arguments, own...), func(row []any) {
			visit(start+int(integer(row[0])), row[1:])
		})
		if err != nil {
			return err
		}
		start += size
	}
	return nil
}

var keysTables = func() map[[2]int]string {
	tables := map[[2]int]string{}
	for _, size := range []int{1, 8, 64} {
		for width, columns := range map[int]string{1: "n, a", 2: "n, a, b"} {
			rows := make([]string, size)
			for n := range rows {
				rows[n] = fmt.Sprintf("(%d%s)", n, strings.Repeat(", ?", width))
			}
			tables[[2]int{size, width}] = "WITH keys(" + columns + ") AS (VALUES " + strings.Join(rows, ", ") + ") "
		}
	}
	return tables
}()

func keysTable(size, width int) string { return keysTables[[2]int{size, width}] }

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
