package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/migrate"
)

// Migrations lists a file's migrations. All that the file lacks run in one
// transaction, so a kill leaves it either as it was or fully migrated.
type Migrations = migrate.List[*sql.Tx]

// SQL returns a step that runs statements, separated by semicolons.
func SQL(statements string) migrate.Step[*sql.Tx] {
	return func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statements)
		return err
	}
}

const (
	selectFormat = "PRAGMA user_version"

	// folderLock is held to create or migrate any file of a folder. Every version of
	// recrawl must use the same name.
	folderLock       = ".create.lock"
	lockPollInterval = 5 * time.Millisecond

	// inUseTimeout is how long a migration waits for others to close the file. It
	// outlasts a process that is exiting, or that only reads the format.
	inUseTimeout = 2 * time.Second
)

var inUseBackoff = backoff.Policy{First: 5 * time.Millisecond, Limit: 100 * time.Millisecond}

// CheckFormat fails if a newer recrawl has migrated the file since it was opened. That
// can happen only while the *sql.DB has no connection open.
func CheckFormat(ctx context.Context, tx *sql.Tx, migrations Migrations) error {
	var format int
	if err := tx.QueryRowContext(ctx, selectFormat).Scan(&format); err != nil {
		return err
	}
	return migrations.Check(format)
}

// upgradeAndOpen takes the folder's lock, migrates the file unless another process has
// done so by then, and opens it.
func (f file) upgradeAndOpen(ctx context.Context) (*sql.DB, error) {
	lock := flock.New(filepath.Join(f.folder, folderLock))
	defer func() { _ = lock.Close() }()
	if _, err := lock.TryLockContext(ctx, lockPollInterval); err != nil {
		return nil, err
	}
	db, format, err := f.openIfCurrent(ctx)
	if !errors.Is(err, errOutdated) {
		return db, err
	}

	err = f.upgradeWhenUnused(ctx)
	if isBusy(err) {
		return nil, &migrate.InUseError{From: format, To: f.migrations.Format(), User: "an older recrawl or another program"}
	}
	if err != nil {
		return nil, err
	}
	db, _, err = f.openIfCurrent(ctx)
	return db, err
}

// upgradeWhenUnused tries again while the file is busy, up to inUseTimeout.
func (f file) upgradeWhenUnused(ctx context.Context) error {
	deadline := time.Now().Add(inUseTimeout)
	for failures := 1; ; failures++ {
		err := f.upgrade(ctx)
		if !isBusy(err) || time.Now().After(deadline) {
			return err
		}
		if err := duration.Sleep(ctx, inUseBackoff.Wait(failures)); err != nil {
			return err
		}
	}
}

// upgrade runs the migrations on a connection that has the file to itself.
func (f file) upgrade(ctx context.Context) (err error) {
	db, err := sql.Open("sqlite", f.uri+exclusiveOptions)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return runMigrations(ctx, db, f.migrations)
}

func runMigrations(ctx context.Context, db *sql.DB, migrations Migrations) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var from int
	if err := tx.QueryRowContext(ctx, selectFormat).Scan(&from); err != nil {
		return err
	}
	err = migrations.Run(ctx, tx, from, func(format int) error {
		_, err := tx.ExecContext(ctx, fmt.Sprint("PRAGMA user_version = ", format))
		return err
	})
	if err != nil {
		return err
	}
	return tx.Commit()
}
