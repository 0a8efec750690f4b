package sqlite

import (
	"fmt"
	"strings"
)

// A lookup finds the rows of many keys with few statements.
type lookup struct {
	// query joins the table keys(n, a), or keys(n, a, b) for keys of two values, where n
	// is the key's index. It selects n first.
	query string
	// arguments are for the query's own parameters.
	arguments []any
}

// run looks up count keys. appendKey appends the values of key i to a list, and visit
// gets each row of key i without the column n.
func (l lookup) run(c *conn, count int, appendKey func(i int, to []any) []any, visit func(i int, row []any)) error {
	var arguments []any
	for start := 0; start < count; {
		size := chunkSize(count - start)
		arguments = arguments[:0]
		for i := range size {
			arguments = appendKey(start+i, arguments)
		}
		keys := keysTables[keysShape{rows: size, width: len(arguments) / size}]
		arguments = append(arguments, l.arguments...)
		err := c.query(keys+l.query, arguments, func(row []any) {
			visit(start+int(integer(row[0])), row[1:])
		})
		if err != nil {
			return err
		}
		start += size
	}
	return nil
}

// chunkSizes are the numbers of keys that one statement may take, largest first. There
// are few, because each needs a prepared statement for every query.
var chunkSizes = []int{64, 8, 1}

// chunkSize returns the largest size that the remaining keys fill.
func chunkSize(remaining int) int {
	for _, size := range chunkSizes {
		if size <= remaining {
			return size
		}
	}
	return 0
}

// A keysShape is how many keys a statement takes, and how many values each key has.
type keysShape struct{ rows, width int }

// keysTables holds the WITH clause that defines the table keys, for each shape.
var keysTables = makeKeysTables()

func makeKeysTables() map[keysShape]string {
	tables := map[keysShape]string{}
	for _, size := range chunkSizes {
		for width, columns := range map[int]string{1: "n, a", 2: "n, a, b"} {
			rows := make([]string, size)
			for n := range rows {
				rows[n] = fmt.Sprintf("(%d%s)", n, strings.Repeat(", ?", width))
			}
			tables[keysShape{size, width}] = "WITH keys(" + columns + ") AS (VALUES " + strings.Join(rows, ", ") + ") "
		}
	}
	return tables
}
