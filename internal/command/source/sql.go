package source

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

func (t *Tasks) compileSQL(tasks *strict.Table, dir string) reader {
	table := tasks.Get("sql").Table()
	dsn := table.Require("dsn").Text("")
	query := table.Require("query").Text("")
	open := func() (*sqldb.DB, error) { return sqldb.Open(dsn, dir, false) }
	if dsn != "" {
		// Opening checks the DSN, and makes no connection.
		db, err := open()
		table.Get("dsn").Check(err)
		if err == nil {
			_ = db.Close()
		}
	}
	// A hook may stand in the sql table or beside it.
	readHook := func(key string) string { return cmp.Or(table.Get(key).Text(""), tasks.Get(key).Text("")) }
	hooks := &Hooks{open: open, onDone: readHook("on_done"), onFailed: readHook("on_failed")}
	if hooks.onDone != "" || hooks.onFailed != "" {
		t.Hooks = hooks
	}
	return func(ctx context.Context, to *sink) error {
		db, err := open()
		if err != nil {
			return err
		}
		defer func() { _ = db.Close() }()
		for _, name := range hooks.columns() {
			to.spelling[columnKey(name)] = name
		}
		return readSQL(ctx, db, query, hooks.columns(), to)
	}
}

// readSQL adds each row of a query. Bound lists the columns that the hooks need from it.
func readSQL(ctx context.Context, db *sqldb.DB, query string, bound []string, to *sink) error {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return db.Explain(err)
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return db.Explain(err)
	}
	names := make([]string, len(columns))
	values := make([]any, len(columns))
	targets := make([]any, len(columns))
	for i, column := range columns {
		names[i] = to.configSpelling(column.Name())
		targets[i] = &values[i]
	}
	if err := (&header{names: names}).check(to); err != nil {
		return err
	}
	for _, name := range bound {
		if !slices.Contains(names, name) {
			return fatal("on_done or on_failed binds %q, which the query does not select", name)
		}
	}

	for number := 1; rows.Next(); number++ {
		if err := rows.Scan(targets...); err != nil {
			return db.Explain(err)
		}
		var fields spider.Builder
		for i, value := range values {
			fields.Add(names[i], fieldOfSQL(value, columns[i]))
		}
		if err := to.add(row{where: "sql row " + strconv.Itoa(number), fields: fields.Fields()}); err != nil {
			return err
		}
	}
	return db.Explain(rows.Err())
}

// jsonTypes matches the column types that drivers give as text, though they are JSON values.
var jsonTypes = regexp.MustCompile(`INT|DECIMAL|NUMERIC|DOUBLE|FLOAT|JSON`)

// fieldOfSQL returns a scanned value as one that JSON can hold. Binary data becomes hex.
func fieldOfSQL(value any, column *sql.ColumnType) any {
	switch v := value.(type) {
	case []byte:
		if !utf8.Valid(v) {
			return hex.EncodeToString(v)
		}
		return fieldOfSQL(string(v), column)
	case string:
		if jsonTypes.MatchString(column.DatabaseTypeName()) && json.Valid([]byte(v)) {
			return json.RawMessage(v)
		}
	case time.Time:
		if column.DatabaseTypeName() == "DATE" {
			return v.Format(time.DateOnly)
		}
		return v.UTC().Format(time.RFC3339Nano)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	}
	return value
}
