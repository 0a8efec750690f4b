package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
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
	selectFormat      = "PRAGMA user_version"
	selectJournalMode = "PRAGMA journal_mode"

	// draftSuffix names a file while it is being created.
	draftSuffix = "-draft"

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
func (f *File) upgradeAndOpen(ctx context.Context) error {
	lock, err := f.lockFolder(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	format, err := f.openIfCurrent(ctx)
	if !errors.Is(err, errOutdated) {
		return err
	}

	err = f.upgradeWhenUnused(ctx)
	if isBusy(err) && format < f.migrations.Format() {
		return &migrate.InUseError{From: format, To: f.migrations.Format(), User: "an older recrawl or another program"}
	}
	if err != nil {
		return err
	}
	_, err = f.openIfCurrent(ctx)
	return err
}

func (f *File) lockFolder(ctx context.Context) (*flock.Flock, error) {
	lock := flock.New(filepath.Join(filepath.Dir(f.path), folderLock))
	_, err := lock.TryLockContext(ctx, lockPollInterval)
	return lock, err
}

// create builds the file under another name and then renames it. So a kill leaves no
// file or a whole one, and an empty file is always a damaged one.
func (f *File) create(ctx context.Context) error {
	lock, err := f.lockFolder(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if exists(f.path) {
		return nil // An older recrawl has made it.
	}
	draft := f.path + draftSuffix
	for _, suffix := range []string{"", walSuffix, shmSuffix, journalSuffix} {
		if err := os.Remove(draft + suffix); ignoreMissing(err) != nil {
			return err
		}
	}
	if err := upgrade(ctx, draft, f.migrations); err != nil {
		return err
	}
	if err := os.Rename(draft, f.path); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(f.path))
}

// upgradeWhenUnused tries again while the file is busy, up to inUseTimeout.
func (f *File) upgradeWhenUnused(ctx context.Context) error {
	deadline := time.Now().Add(inUseTimeout)
	for failures := 1; ; failures++ {
		err := upgrade(ctx, f.path, f.migrations)
		if !isBusy(err) || time.Now().After(deadline) {
			return err
		}
		if err := duration.Sleep(ctx, inUseBackoff.Wait(failures)); err != nil {
			return err
		}
	}
}

// upgrade runs the migrations on a connection that has the file to itself.
func upgrade(ctx context.Context, path string, migrations Migrations) (err error) {
	db, err := openPlain(path, exclusiveOptions)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := enterWALMode(ctx, db); err != nil {
		return err
	}
	return runMigrations(ctx, db, migrations)
}

// enterWALMode readies a new file or a backup for use. It gets a stamp of its own first,
// so that no log of the file that it was copied from fits it.
func enterWALMode(ctx context.Context, db *sql.DB) error {
	var mode string
	if err := db.QueryRowContext(ctx, selectJournalMode).Scan(&mode); err != nil || mode == "wal" {
		return err
	}
	_, err := db.ExecContext(ctx, setStamp(rand.Uint32())+"; PRAGMA journal_mode = WAL")
	return err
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
