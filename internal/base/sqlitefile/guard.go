package sqlitefile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/gofrs/flock"
)

// openLockSuffix names the lock that every process shares while it has a database open.
// Whoever gets it exclusively knows that the log beside the database is not in use.
const openLockSuffix = "-open.lock"

var (
	errNoHeader = errors.New("it is empty, or is not a database")
	errCutShort = errors.New("it has been cut short")
)

// A guard watches over a file for as long as it is open, so that SQLite never mixes it
// with the log or the cached pages of another.
type guard struct {
	path, remedy string
	lock         *flock.Flock // It is nil for a read-only file.
	descriptor   *descriptor

	// ignoresWAL is set for a read-only file whose stale log cannot be set aside.
	ignoresWAL bool
	// isImmutable is set if SQLite has been told that the file does not change.
	isImmutable bool
	// mayBeCutShort is set if the file lacks pages at its end. Its log has them if a
	// checkpoint was killed, and only a check of the whole database can tell.
	mayBeCutShort bool

	mu      sync.Mutex
	checked header // the header at the last check
	failure error  // Once a check has failed, all later ones do.
}

// newGuard refuses a file that is plainly damaged, and deals with a stale log. If the file
// is missing and create is not nil, it calls create while no other process can.
func newGuard(ctx context.Context, path, remedy string, create func() error) (*guard, error) {
	g := &guard{path: path, remedy: remedy}
	var err error
	if isReadOnly(path) {
		err = g.startReadOnly()
	} else {
		err = g.start(ctx, create)
	}
	if err != nil {
		return nil, errors.Join(err, g.release())
	}
	return g, nil
}

func (g *guard) start(ctx context.Context, create func() error) error {
	g.lock = flock.New(g.path+openLockSuffix, flock.SetPermissions(0o644))
	alone, err := g.lock.TryLock()
	if err != nil {
		return err
	}
	if alone {
		if err := g.recoverFile(create); err != nil {
			return err
		}
		if err := g.lock.Unlock(); err != nil {
			return err
		}
	}
	if _, err := g.lock.TryRLockContext(ctx, lockPollInterval); err != nil {
		return err
	}
	if alone {
		return nil
	}
	g.descriptor, err = openDescriptor(g.path)
	if ignoreMissing(err) != nil {
		return err
	}
	if err != nil {
		return &ReplacedError{g.path}
	}
	return g.check()
}

// recoverFile readies a file that no other process has open.
func (g *guard) recoverFile(create func() error) (err error) {
	if create != nil && !exists(g.path) {
		if err := setWALAside(g.path); err != nil {
			return err
		}
		if err := create(); err != nil {
			return err
		}
	}
	stale, err := g.inspect()
	if err != nil || !stale {
		return err
	}
	return setWALAside(g.path)
}

func (g *guard) startReadOnly() (err error) {
	if !exists(g.path) {
		return &ReadOnlyError{g.path}
	}
	g.ignoresWAL, err = g.inspect()
	return err
}

// inspect opens the descriptor, refuses a file that is plainly damaged, and reports
// whether its log is stale.
func (g *guard) inspect() (stale bool, err error) {
	g.descriptor, err = openDescriptor(g.path)
	if err != nil {
		return false, err
	}
	h, err := g.descriptor.header()
	if err != nil {
		return false, err
	}
	if !h.isSQLite() {
		return false, g.damaged(errNoHeader)
	}
	stale, err = walIsStale(g.path, g.descriptor)
	if err != nil {
		return false, err
	}
	info, err := g.descriptor.file.Stat()
	if err != nil {
		return false, err
	}
	g.mayBeCutShort = info.Size() < h.fileSize()
	if g.mayBeCutShort && (stale || !hasFrames(g.path)) {
		return false, g.damaged(errCutShort)
	}
	g.checked = h
	return stale, nil
}

// check fails if the file has been replaced, overwritten or emptied since it was opened.
// It costs two system calls, unless a checkpoint has changed the header.
func (g *guard) check() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.failure != nil {
		return g.failure
	}
	err := g.compare()
	if NamesFile(err) {
		g.failure = err
	}
	return err
}

func (g *guard) compare() error {
	info, err := os.Stat(g.path)
	if ignoreMissing(err) != nil {
		return err
	}
	if err != nil || !os.SameFile(info, g.descriptor.info) {
		return &ReplacedError{g.path}
	}
	h, err := g.descriptor.header()
	switch {
	case err != nil:
		return err
	case !h.isSQLite():
		return g.damaged(errNoHeader)
	case h == g.checked:
		return nil
	case g.isImmutable:
		return fmt.Errorf("%s was written to while it was being read: try again", g.path)
	}
	stale, err := walIsStale(g.path, g.descriptor)
	if err != nil {
		return err
	}
	if stale {
		return &ReplacedError{g.path}
	}
	g.checked = h
	return nil
}

func (g *guard) damaged(cause error) error {
	return &DamagedError{Path: g.path, Cause: cause, Remedy: g.remedy}
}

// release must follow the closing of the file's last connection.
func (g *guard) release() (err error) {
	if g.descriptor != nil {
		err = g.descriptor.close()
	}
	if g.lock != nil {
		err = errors.Join(err, g.lock.Close())
	}
	return err
}
