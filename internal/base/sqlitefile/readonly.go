package sqlitefile

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// These options read a file and write nothing beside it.
const (
	readOptions = "?mode=ro&_pragma=busy_timeout(30000)&_pragma=temp_store(MEMORY)"
	// With immutable, SQLite neither reads a log nor makes one.
	withoutWALOptions = readOptions + "&immutable=1"
	withWALOptions    = readOptions + "&readonly_shm=1"
)

// isReadOnly reports whether a file cannot be written, or created, with a log beside it.
func isReadOnly(path string) bool {
	folder := filepath.Dir(path)
	for !exists(folder) && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
	}
	return refusesWrites(folder) || refusesWrites(path)
}

// refusesWrites heeds permissions that let nobody write even for root, who could ignore them.
func refusesWrites(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.Mode().Perm()&0o222 == 0 || !mayWrite(path))
}

// openReadOnly reads the file where it is if it can, or else a migrated copy.
func (f *File) openReadOnly(ctx context.Context) error {
	path, options, err := f.readable()
	if err != nil {
		return err
	}
	if !f.mustCopy {
		_, err = f.connect(ctx, path, options)
		if !errors.Is(err, errOutdated) {
			return err
		}
	}
	migrated, err := f.scratchPath("migrated.db")
	if err != nil {
		return err
	}
	if err := f.snapshot(ctx, path, options, migrated, 0o600); err != nil {
		return err
	}
	if err := upgrade(ctx, migrated, f.migrations); err != nil {
		return err
	}
	f.copyIsWritable = true
	_, err = f.connect(ctx, migrated, sharedOptions)
	return err
}

// readable returns a path and options by which SQLite reads all that a read-only file holds.
func (f *File) readable() (path, options string, err error) {
	switch {
	case f.guard.ignoresWAL || !exists(f.path+walSuffix):
		f.guard.isImmutable = true
		return f.path, withoutWALOptions, nil
	case exists(f.path + shmSuffix):
		return f.path, withWALOptions, nil
	}
	// SQLite cannot read a log without making an index beside it.
	path, err = f.scratchPath("logged.db")
	if err != nil {
		return "", "", err
	}
	if err := WriteFile(path, io.NewSectionReader(f.guard.descriptor.file, 0, f.guard.descriptor.info.Size()), 0o600); err != nil {
		return "", "", err
	}
	return path, readOptions, CopyFile(f.path+walSuffix, path+walSuffix, 0o600)
}

// scratchPath returns a path in a temporary folder that is removed when the file is closed.
func (f *File) scratchPath(name string) (path string, err error) {
	if f.scratch == "" {
		f.scratch, err = os.MkdirTemp("", "recrawl-")
	}
	return filepath.Join(f.scratch, name), err
}
