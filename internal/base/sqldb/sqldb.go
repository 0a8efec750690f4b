// Package sqldb opens a user's PostgreSQL, MySQL or SQLite database from one DSN.
package sqldb

import (
	"cmp"
	"database/sql"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
	"github.com/recrawl/recrawl/spider"
)

// A Dialect is one kind of server.
type Dialect int

// The dialects.
const (
	PostgreSQL Dialect = iota
	MySQL
	SQLite
)

const connectTimeout = 8 * time.Second

// A DB is a pool of connections, none of which is made before it is needed.
type DB struct {
	*sql.DB
	Dialect Dialect
	dsn     string
}

var (
	// postgresKeywords matches the start of PostgreSQL's form host=… dbname=….
	postgresKeywords = regexp.MustCompile(`^\s*(?:host|port|dbname|user|password|passfile|service|ssl\w+|\w+_\w+)\s*=`)
	// sqliteFile captures the path after sqlite: or file:, or a bare path with a database's extension.
	sqliteFile = regexp.MustCompile(`^(?:sqlite3?|file):(?://)?(.+)$|^(.+\.(?:db|sqlite3?))$`)
)

// Open takes postgres://…, PostgreSQL's host=… dbname=…, mysql://…, MySQL's
// user:password@tcp(host)/db, or sqlite:PATH. Relative paths start at dir.
// Create allows a new SQLite file.
func Open(dsn, dir string, create bool) (*DB, error) {
	db := &DB{dsn: dsn}
	dsn = strings.TrimPrefix(dsn, "jdbc:")
	var err error
	switch scheme, _, _ := strings.Cut(dsn, "://"); {
	case scheme == "postgres" || scheme == "postgresql":
		db.DB, err = openPostgreSQL(secret.EscapePasswords(dsn))
	case postgresKeywords.MatchString(dsn):
		db.DB, err = openPostgreSQL(dsn)
	case scheme == "mysql" || scheme == "mariadb" || driverDSN.MatchString(dsn):
		db.Dialect = MySQL
		db.DB, err = openMySQL(dsn, dir)
	case sqliteFile.MatchString(dsn):
		db.Dialect = SQLite
		db.DB, err = openSQLite(sqliteFile.ReplaceAllString(dsn, "$1$2"), dir, create)
	default:
		err = errors.New("a DSN is like postgres://user:password@host/db, mysql://user:password@host/db or sqlite:tasks.db")
	}
	if err != nil {
		return nil, db.Explain(err)
	}
	return db, nil
}

var errBadDSN = errors.New("the DSN is malformed; check its host, port and parameters, and put a password with spaces in single quotes")

func openPostgreSQL(dsn string) (*sql.DB, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, errBadDSN
	}
	// The server would refuse such a setting by its name, which is the rest of a password with a space in it.
	for name := range config.RuntimeParams {
		if strings.ContainsAny(name, " ;") {
			return nil, errBadDSN
		}
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	return stdlib.OpenDB(*config), nil
}

func openSQLite(path, dir string, create bool) (*sql.DB, error) {
	uri, err := sqlitefile.URI(absolute(dir, path))
	if err != nil {
		return nil, err
	}
	// A transaction takes the write lock at once, and waits up to five seconds for it.
	uri += "?_txlock=immediate&_pragma=busy_timeout(5000)"
	if !create {
		uri += "&mode=rw"
	}
	return sql.Open("sqlite", uri)
}

// Explain names the database in an error, without its password.
func (db *DB) Explain(err error) error {
	return secret.Explain("database", db.dsn, err)
}

// Placeholder spells the nth parameter, from 1.
func (db *DB) Placeholder(n int) string {
	if db.Dialect == PostgreSQL {
		return "$" + strconv.Itoa(n)
	}
	return "?"
}

// Quote makes any name an identifier.
func (db *DB) Quote(name string) string {
	mark := `"`
	if db.Dialect == MySQL {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// Argument binds a JSON value. PostgreSQL gets text, which it casts to whatever
// the column is, and without NUL, which it cannot store.
func (db *DB) Argument(value gjson.Result) any {
	whole, err := strconv.ParseInt(value.Raw, 10, 64)
	switch {
	case value.Type == gjson.Null:
		return nil
	case db.Dialect == PostgreSQL:
		return strings.ReplaceAll(spider.TextOf(value), "\x00", "")
	case value.IsBool():
		return value.Bool()
	case err == nil:
		return whole
	default:
		return spider.TextOf(value)
	}
}
