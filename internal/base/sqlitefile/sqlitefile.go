// Package sqlitefile opens the SQLite files that recrawl keeps, migrates them, and copies them.
package sqlitefile

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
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

// A File is an open database.
type File struct {
	// DB stamps the transactions that it begins. Closing it closes the File.
	DB *sql.DB

	path, remedy string
	migrations   Migrations
	guard        *guard // It is nil for a database in memory.
	// scratch is a temporary folder, if a read-only file had to be copied to be read.
	scratch string
	// mustCopy asks for such a copy, and copyIsWritable is set from its making until Seal.
	mustCopy, copyIsWritable bool
}

// Open is OpenFile for a file of stats.
func Open(ctx context.Context, path string, migrations Migrations) (*sql.DB, error) {
	f, err := OpenFile(ctx, path, migrations, StatsRemedy)
	if err != nil {
		return nil, err
	}
	f.Seal()
	return f.DB, nil
}

// OpenFile opens a database in WAL mode, with each commit synced, and runs the migrations
// that it lacks. It refuses a newer format, and returns a *migrate.InUseError if the
// file needs a migration while another process has it open. A damaged file gives a
// *DamagedError with the remedy.
//
// A read-only file is left as it is. If it needs a migration, a temporary copy is opened in
// its place, to which the caller may write its own migrations until it calls Seal.
func OpenFile(ctx context.Context, path string, migrations Migrations, remedy string) (*File, error) {
	return start(ctx, &File{path: path, remedy: remedy, migrations: migrations})
}

// OpenCopy is like OpenFile, but always takes a temporary copy of a read-only file.
func OpenCopy(ctx context.Context, path string, migrations Migrations, remedy string) (*File, error) {
	return start(ctx, &File{path: path, remedy: remedy, migrations: migrations, mustCopy: true})
}

// Seal makes a temporary copy refuse writes, as its original does.
func (f *File) Seal() { f.copyIsWritable = false }

func start(ctx context.Context, f *File) (*File, error) {
	open := f.open
	if f.path == InMemory {
		open = f.openMemory
	}
	err := open(ctx)
	if err == nil {
		return f, nil
	}
	err = errors.Join(Explain(err, f.path, f.remedy), f.abandon())
	if NamesFile(err) {
		return nil, err
	}
	return nil, fmt.Errorf("open %s: %w", f.path, err)
}

// Check fails if the file has been replaced or emptied since it was opened. Whoever keeps a
// connection out of DB's pool must call it before each use, and before each commit.
func (f *File) Check() error {
	if f.guard == nil {
		return nil
	}
	return f.guard.check()
}

// CheckWritable returns a *ReadOnlyError if the file can only be read.
func (f *File) CheckWritable() error {
	if f.guard != nil && f.guard.lock == nil && !f.copyIsWritable {
		return &ReadOnlyError{f.path}
	}
	return nil
}

// URI spells a path so that SQLite reads no part of it as an option.
func URI(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/")}
	return file.String(), err
}

// openPlain opens a database with no guard.
func openPlain(path, options string) (*sql.DB, error) {
	uri, err := URI(path)
	if err != nil {
		return nil, err
	}
	return sql.Open("sqlite", uri+options)
}

// resolve follows a symbolic link, since SQLite keeps the log beside its target.
func resolve(path string) string {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&os.ModeSymlink == 0 {
		return path
	}
	target, _ := filepath.EvalSymlinks(path) // A broken link is reported when it is opened.
	return cmp.Or(target, path)
}

func (f *File) openMemory(ctx context.Context) (err error) {
	f.DB, err = sql.Open("sqlite", "file:"+InMemory+sharedOptions)
	if err != nil {
		return err
	}
	f.DB.SetMaxOpenConns(1)
	return runMigrations(ctx, f.DB, f.migrations)
}

func (f *File) open(ctx context.Context) (err error) {
	f.path = resolve(f.path)
	if !isReadOnly(f.path) {
		if err := os.MkdirAll(filepath.Dir(f.path), 0o750); err != nil {
			return err
		}
	}
	f.guard, err = newGuard(ctx, f.path, f.remedy, func() error { return f.create(ctx) })
	if err != nil {
		return err
	}
	if f.CheckWritable() != nil {
		return f.openReadOnly(ctx)
	}
	_, err = f.openIfCurrent(ctx)
	// A file stays busy for as long as another process is migrating it.
	if errors.Is(err, errOutdated) || isBusy(err) {
		return f.upgradeAndOpen(ctx)
	}
	return err
}

var errOutdated = errors.New("the file has an older format")

// openIfCurrent returns errOutdated if the format is an older one, or the file is not in WAL mode.
func (f *File) openIfCurrent(ctx context.Context) (format int, err error) {
	return f.connect(ctx, f.path, sharedOptions)
}

// connect sets f.DB. After any error it leaves no connection open, since that would keep
// the file from being migrated.
func (f *File) connect(ctx context.Context, path, options string) (format int, err error) {
	c, err := newConnector(f, path, options)
	if err != nil {
		return 0, err
	}
	db := sql.OpenDB(c)
	format, err = f.checkCurrent(ctx, db)
	if err != nil {
		return format, errors.Join(err, db.Close())
	}
	c.ownsFile = true
	f.DB = db
	return format, nil
}

func (f *File) checkCurrent(ctx context.Context, db *sql.DB) (format int, err error) {
	if err := db.QueryRowContext(ctx, selectFormat).Scan(&format); err != nil {
		return 0, err
	}
	if err := f.migrations.Check(format); err != nil {
		return format, err
	}
	if f.guard.mayBeCutShort {
		if err := f.checkIntegrity(ctx, db); err != nil {
			return format, err
		}
	}
	var mode string
	if err := db.QueryRowContext(ctx, selectJournalMode).Scan(&mode); err != nil {
		return format, err
	}
	needsWALMode := mode != "wal" && f.CheckWritable() == nil
	if format < f.migrations.Format() || needsWALMode {
		return format, errOutdated
	}
	return format, nil
}

// checkIntegrity reads every page of db, which is the file or a copy of it.
func (f *File) checkIntegrity(ctx context.Context, db *sql.DB) error {
	var finding string
	if err := db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&finding); err != nil || finding == "ok" {
		return err
	}
	return &DamagedError{Path: f.path, Cause: errors.New(strings.ReplaceAll(finding, "\n", " ")), Remedy: f.remedy}
}

// abandon frees what a failed opening has taken.
func (f *File) abandon() error {
	if f.DB != nil {
		return f.DB.Close()
	}
	return f.release()
}

// abandoned keeps the guards of replaced files, and with them their locks, from the
// garbage collector. See conn.Close.
var abandoned sync.Map

// release follows the closing of the last connection.
func (f *File) release() (err error) {
	if f.scratch != "" {
		err = os.RemoveAll(f.scratch)
	}
	if f.guard == nil {
		return err
	}
	if _, stillOpen := abandoned.Load(f.guard); stillOpen {
		return err
	}
	return errors.Join(err, f.guard.release())
}
