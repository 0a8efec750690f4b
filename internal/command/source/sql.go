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
	"strings"
	"time"
	"unicode/utf8"

	"github.com/recrawl/recrawl/internal/base/sqldb"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

func (t *Tasks) compileSQL(tasks *strict.Table) reader {
	table := tasks.Get("sql").Table()
	dsn := table.Require("dsn").Filled("")
	dir := table.Get("dsn").Dir()
	scope := table.Scope()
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
	hooks := &Hooks{open: open, vars: scope.Vars, onDone: readHook("on_done"), onFailed: readHook("on_failed")}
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
		bound := bindScope(query, scope, db.Placeholder)
		var arguments []any
		for _, name := range bound.names {
			arguments = append(arguments, db.Argument(scope.Get(ctx, name)))
		}
		return readSQL(ctx, db, bound.query, arguments, hooks.columns(), to)
	}
}

// scopeBinding is '{name}' or {name}, outside other quotes.
var scopeBinding = regexp.MustCompile(`'\{([^{}']+)\}'|'(?:[^']|'')*'|\{([^{}']+)\}`)

// bindScope makes a parameter of each var and day in a query, so that no value can become SQL.
func bindScope(source string, scope template.Scope, placeholder func(n int) string) statement {
	var names []string
	query := scopeBinding.ReplaceAllStringFunc(source, func(found string) string {
		name := strings.Join(scopeBinding.FindStringSubmatch(found)[1:], "")
		if name == "" || !scope.Has(name) {
			return found
		}
		names = append(names, name)
		return placeholder(len(names))
	})
	return statement{query: query, names: names}
}

// readSQL adds each row of a query. Bound lists the columns that the hooks need from it.
func readSQL(ctx context.Context, db *sqldb.DB, query string, arguments []any, bound []string, to *sink) error {
	rows, err := db.QueryContext(ctx, query, arguments...)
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
