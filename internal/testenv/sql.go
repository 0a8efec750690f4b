package testenv

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/recrawl/recrawl/internal/base/sqldb"
)

// PostgreSQL starts a PostgreSQL server, and returns its DSN.
func PostgreSQL(t testing.TB) string {
	t.Helper()
	initdb := Program(t, "initdb", "apt-get install postgresql", "/usr/lib/postgresql/*/bin")
	s, port := newServer(t)
	var asUser []string
	if os.Geteuid() == 0 {
		// PostgreSQL refuses to run as root, so it runs as nobody.
		asUser = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	postgres := filepath.Join(filepath.Dir(initdb), "postgres")
	s.prepare(append(asUser, initdb, "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-locale", "data")...)
	s.run(append(asUser, postgres, "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", s.dir)...)
	return ready(t, "postgres://test@"+s.Address+"/postgres")
}

// MariaDB starts a MariaDB server, and returns its DSN.
func MariaDB(t testing.TB) string {
	t.Helper()
	program := Program(t, "mariadbd", "apt-get install mariadb-server", "/usr/sbin")
	s, port := newServer(t)
	Check(t, os.MkdirAll(filepath.Join(s.dir, "data", "test"), 0o750))
	s.run(program, "--no-defaults", "--user=root", "--datadir="+filepath.Join(s.dir, "data"), "--skip-grant-tables",
		"--bind-address=127.0.0.1", "--port="+port, "--socket="+filepath.Join(s.dir, "socket"),
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--character-set-server=utf8mb4")
	return ready(t, "mysql://root@"+s.Address+"/test")
}

// SQLServers has a function for each dialect, which starts a database and returns its DSN.
var SQLServers = map[string]func(testing.TB) string{
	"PostgreSQL": PostgreSQL,
	"MariaDB":    MariaDB,
	"SQLite":     func(t testing.TB) string { return "sqlite:" + filepath.ToSlash(filepath.Join(t.TempDir(), "user.db")) },
}

// ready waits until a database answers, and returns its DSN.
func ready(t testing.TB, dsn string) string {
	t.Helper()
	db := OpenSQL(t, dsn)
	Await(t, dsn, func() bool { return db.PingContext(t.Context()) == nil })
	return dsn
}

// OpenSQL connects until the test ends, and runs the statements.
func OpenSQL(t testing.TB, dsn string, statements ...string) *sqldb.DB {
	t.Helper()
	db, err := sqldb.Open(dsn, "", true)
	Check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		Check(t, err)
	}
	return db
}

// Column returns the first column of a query as text.
func Column(t testing.TB, db *sqldb.DB, query string) (values []string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	Check(t, err)
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var value sql.NullString
		Check(t, rows.Scan(&value))
		values = append(values, value.String)
	}
	Check(t, rows.Err())
	return values
}
