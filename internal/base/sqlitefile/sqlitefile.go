// Package sqlitefile opens the SQLite files that recrawl keeps, and migrates them.
package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// InMemory is the path of a database that lives in its one connection.
const InMemory = ":memory:"

// These are the options of a connection, as the driver reads them from a URI.
const (
	commonOptions = "?_txlock=immediate&_pragma=synchronous(FULL)&_pragma=journal_size_limit(167772160)"
	sharedOptions = commonOptions + "&_pragma=busy_timeout(30000)&_pragma=temp_store(MEMORY)"
	// In WAL mode even an idle connection holds a shared lock on the file, so a
	// connection with these options fails at once unless it is the only one.
	exclusiveOptions = commonOptions + "&_pragma=locking_mode(EXCLUSIVE)"
)

// Open opens a database in WAL mode, with each commit synced, and runs the migrations
// that it lacks. It refuses a newer format, and returns a *migrate.InUseError if the
// file needs a migration while another process has it open.
func Open(ctx context.Context, path string, migrations Migrations) (*sql.DB, error) {
	open := openFile
	if path == InMemory {
		open = openMemory
	}
	db, err := open(ctx, path, migrations)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return db, nil
}

// URI spells a path so that SQLite reads no part of it as an option.
func URI(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/")}
	return file.String(), err
}

func openMemory(ctx context.Context, path string, migrations Migrations) (*sql.DB, error) {
	db, err := sql.Open("sqlite", "file:"+path+sharedOptions)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if err := runMigrations(ctx, db, migrations); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func openFile(ctx context.Context, path string, migrations Migrations) (*sql.DB, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	uri, err := URI(path)
	if err != nil {
		return nil, err
	}
	f := file{folder: filepath.Dir(path), uri: uri, migrations: migrations}
	db, _, err := f.openIfCurrent(ctx)
	// A file stays busy for as long as another process is migrating it.
	if errors.Is(err, errOutdated) || isBusy(err) {
		return f.upgradeAndOpen(ctx)
	}
	return db, err
}

// A file is a database on disk, with the migrations that it should have.
type file struct {
	folder, uri string
	migrations  Migrations
}

var errOutdated = errors.New("the file has an older format")

// openIfCurrent returns errOutdated if the format is an older one. After any error it
// leaves no connection open, since that would keep the file from being migrated.
func (f file) openIfCurrent(ctx context.Context) (db *sql.DB, format int, err error) {
	db, err = sql.Open("sqlite", f.uri+sharedOptions)
	if err != nil {
		return nil, 0, err
	}
	err = db.QueryRowContext(ctx, selectFormat).Scan(&format)
	if err == nil {
		err = f.migrations.Check(format)
	}
	if err == nil && format < f.migrations.Format() {
		err = errOutdated
	}
	if err != nil {
		return nil, format, errors.Join(err, db.Close())
	}
	return db, format, nil
}

func isBusy(err error) bool {
	const primaryCode = 0xff // the higher bits of a result code give details
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && failure.Code()&primaryCode == sqlite3.SQLITE_BUSY
}
