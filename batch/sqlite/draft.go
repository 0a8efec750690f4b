package sqlite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

// draftName names the folder in which a backup is made.
const draftName = ".unfinished-backup"

// ownerAccess lets the owner of a folder fill it.
const ownerAccess = 0o700

// A draft is a backup that is not whole yet. It lies beside a destination that is new, and
// inside one that exists, since that may be a mount point.
type draft struct {
	folder, destination string
	lock                *flock.Flock
}

// CheckWhole refuses a folder in which a backup is still being made, or was killed.
func CheckWhole(folder string) error {
	if _, err := os.Stat(filepath.Join(folder, draftName)); err == nil {
		return fmt.Errorf("%s holds %s, so it is a backup that was not finished: use another", folder, draftName)
	}
	return nil
}

// startDraft checks the destination, and clears away the draft of a backup that was killed.
func startDraft(storeFolder, destination string) (*draft, error) {
	destination, err := filepath.Abs(destination)
	if err != nil {
		return nil, err
	}
	storeInfo, err := os.Stat(storeFolder)
	if err != nil {
		return nil, err
	}
	if err := checkDestination(storeInfo, destination); err != nil {
		return nil, err
	}
	d := &draft{destination: destination, folder: filepath.Join(destination, draftName)}
	if !exists(destination) {
		d.folder = filepath.Join(filepath.Dir(destination), "."+filepath.Base(destination)+draftName)
	}
	if err := os.MkdirAll(d.folder, 0o750); err != nil {
		return nil, err
	}
	d.lock = flock.New(filepath.Join(d.folder, "lock"))
	locked, err := d.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another backup to %s is under way", destination)
	}
	err = os.RemoveAll(d.store())
	if err == nil {
		err = os.Mkdir(d.store(), storeInfo.Mode().Perm()|ownerAccess)
	}
	if err != nil {
		return nil, errors.Join(err, d.remove())
	}
	return d, nil
}

func checkDestination(store fs.FileInfo, destination string) error {
	if isWithin(store, destination) {
		return fmt.Errorf("%s is the store's folder or lies in it: name a folder outside it", destination)
	}
	entries, err := os.ReadDir(destination)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		// The root of an empty file system has lost+found.
		if entry.Name() != draftName && entry.Name() != "lost+found" {
			return fmt.Errorf("%s is not empty, and a backup replaces nothing: name a new folder, such as one with today's date", destination)
		}
	}
	return nil
}

// isWithin reports whether an absolute path, which need not exist, leads to a folder or into it.
func isWithin(folder fs.FileInfo, path string) bool {
	for {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, folder) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
		path = filepath.Dir(path)
	}
}

// store returns the folder that takes the copies.
func (d *draft) store() string { return filepath.Join(d.folder, "store") }

// publish moves the copies to the destination.
func (d *draft) publish() error {
	if filepath.Dir(d.folder) == d.destination {
		return d.moveEntries()
	}
	if err := sqlitefile.SyncFolder(d.store()); err != nil {
		return err
	}
	if err := os.Rename(d.store(), d.destination); err != nil {
		return err
	}
	return sqlitefile.SyncFolder(filepath.Dir(d.destination))
}

// moveEntries fills a destination that exists, and makes it as private as the store.
// CheckWhole refuses it until the draft is removed.
func (d *draft) moveEntries() error {
	have, err := os.Stat(d.destination)
	if err != nil {
		return err
	}
	limit, err := os.Stat(d.store())
	if err != nil {
		return err
	}
	if excess := have.Mode().Perm() &^ limit.Mode().Perm(); excess != 0 {
		if err := os.Chmod(d.destination, have.Mode()&^excess); err != nil {
			return err
		}
	}
	entries, err := os.ReadDir(d.store())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(d.store(), entry.Name()), filepath.Join(d.destination, entry.Name())); err != nil {
			return err
		}
	}
	return sqlitefile.SyncFolder(d.destination)
}

func (d *draft) remove() error {
	return errors.Join(d.lock.Close(), os.RemoveAll(d.folder), sqlitefile.SyncFolder(filepath.Dir(d.folder)))
}
