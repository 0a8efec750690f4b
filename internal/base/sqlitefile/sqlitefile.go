// Package sqlitefile opens the SQLite files that recrawl keeps.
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

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver
)

// InMemory is the path of a database that lives in its one connection.
const InMemory = ":memory:"

// Open opens a database in WAL mode, each commit synced, and applies schema if
// it is new. It refuses a format newer than the given one.
func Open(ctx context.Context, path string, format int, schema string) (*sql.DB, error) {
	dsn := "file::memory:"
	if path != InMemory {
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return nil, err
		}
		var err error
		if dsn, err = URI(path); err != nil {
			return nil, err
		}
	}
	db, err := sql.Open("sqlite", dsn+"?_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=synchronous(FULL)"+
		"&_pragma=temp_store(MEMORY)&_pragma=journal_size_limit(167772160)")
	if err != nil {
		return nil, err
	}
	if path == InMemory {
		db.SetMaxOpenConns(1)
	}
	if err := prepare(ctx, db, path, format, schema); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return db, nil
}

// URI spells a path so that SQLite reads no part of it as an option.
func URI(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/")}
	return file.String(), err
}

func prepare(ctx context.Context, db *sql.DB, path string, format int, schema string) error {
	if ready, err := hasFormat(ctx, db, format); ready || err != nil {
		return err
	}
	if path != InMemory {
		// SQLite does not wait for a rival that is also switching to WAL.
		creating := flock.New(filepath.Join(filepath.Dir(path), ".create.lock"))
		if err := creating.Lock(); err != nil {
			return err
		}
		defer func() { _ = creating.Close() }()
		if ready, err := hasFormat(ctx, db, format); ready || err != nil {
			return err
		}
	}
	_, err := db.ExecContext(ctx, fmt.Sprintf(
		"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; %s; PRAGMA user_version = %d; COMMIT", schema, format))
	return err
}

func hasFormat(ctx context.Context, db *sql.DB, format int) (bool, error) {
	var found int
	if err := db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&found); err != nil {
		return false, err
	}
	if found > format {
		return false, fmt.Errorf("it has format %d, and this recrawl reads up to format %d: upgrade recrawl", found, format)
	}
	return found == format, nil
}
