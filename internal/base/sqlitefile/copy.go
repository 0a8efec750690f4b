package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Copy writes one of recrawl's databases, as it is at one moment, to a new file that needs
// no other. It holds up no writer, and migrates neither file. The copy is checked, and a
// *DamagedError has the remedy.
func Copy(ctx context.Context, from, to string, perm fs.FileMode, remedy string) (err error) {
	f := &File{path: resolve(from), remedy: remedy}
	f.guard, err = newGuard(ctx, f.path, remedy, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.release()) }()
	path, options := f.path, commonOptions+"&_pragma=busy_timeout(30000)"
	if f.CheckWritable() != nil {
		path, options, err = f.readable()
		if err != nil {
			return err
		}
	}
	return f.snapshot(ctx, path, options, to, perm)
}

// CopyForeign is like Copy for another program's database, which has no stamps.
func CopyForeign(ctx context.Context, from, to string, perm fs.FileMode, remedy string) error {
	f := &File{path: from, remedy: remedy}
	options := "?mode=rw&_pragma=busy_timeout(30000)"
	if isReadOnly(from) && !exists(from+walSuffix) {
		options = withoutWALOptions
	}
	return f.snapshot(ctx, from, options, to, perm)
}

// snapshot copies the database that path and options give. It leaves no copy if it fails.
func (f *File) snapshot(ctx context.Context, path, options, to string, perm fs.FileMode) error {
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	// SQLite fills an empty file, and so the data is never readable by others.
	if err := WriteFile(to, strings.NewReader(""), 0o600); err != nil {
		return err
	}
	err = f.vacuumInto(ctx, path, options, to)
	if err == nil {
		err = f.verifyCopy(ctx, to, perm)
	}
	if err != nil {
		return errors.Join(Explain(err, f.path, f.remedy), ignoreMissing(os.Remove(to)))
	}
	return nil
}

func (f *File) vacuumInto(ctx context.Context, path, options, to string) error {
	c, err := newConnector(f, path, options)
	if err != nil {
		return err
	}
	db := sql.OpenDB(c)
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", to)
	return errors.Join(err, f.Check(), db.Close())
}

// verifyCopy checks a copy, gives it its permissions and syncs it.
func (f *File) verifyCopy(ctx context.Context, path string, perm fs.FileMode) error {
	db, err := openPlain(path, withoutWALOptions)
	if err != nil {
		return err
	}
	err = f.checkIntegrity(ctx, db)
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(perm), file.Sync(), file.Close())
}

// IsCompanion reports whether a path is one of the files that are kept beside a database.
// A copy of the database needs none of them.
func IsCompanion(path string) bool {
	for _, suffix := range []string{walSuffix, shmSuffix, journalSuffix, staleSuffix, openLockSuffix, draftSuffix} {
		if database, found := strings.CutSuffix(path, suffix); found {
			isDatabase, _ := IsDatabase(database) // What cannot be read is reported under its own name.
			return isDatabase
		}
	}
	return false
}

// CopyFile copies an ordinary file to a new one, and syncs that.
func CopyFile(from, to string, perm fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	return WriteFile(to, source, perm)
}

// WriteFile makes a new file, and syncs it.
func WriteFile(path string, content io.Reader, perm fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
