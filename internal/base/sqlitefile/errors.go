package sqlitefile

import (
	"errors"
	"fmt"
	"path/filepath"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// A DamagedError says that a file does not hold a whole database.
type DamagedError struct {
	Path  string
	Cause error
	// Remedy tells the user what to do about it.
	Remedy string
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("%s is damaged: %v. %s", e.Path, e.Cause, e.Remedy)
}

// A ReplacedError says that the file at a path is no longer the one that a process has open.
type ReplacedError struct{ Path string }

func (e *ReplacedError) Error() string {
	return e.Path + " was replaced or removed while recrawl had it open. " +
		"Stop every recrawl that uses it, such as `recrawl serve`, and start again"
}

// A ReadOnlyError is the answer to a write in a store that can only be read.
type ReadOnlyError struct{ Path string }

func (e *ReadOnlyError) Error() string {
	return fmt.Sprintf("cannot write to %s: the folder %s, or the file, is read-only. Make both writable, or work on a copy that is",
		filepath.Base(e.Path), filepath.Dir(e.Path))
}

// StatsRemedy is the way out for a damaged file of stats.
const StatsRemedy = "Stop recrawl, delete the file, and run `recrawl plugins replay stats`, which fills it again from the stores"

// Explain turns SQLite's reports of corruption into a *DamagedError with the remedy. It
// returns any other error as it is.
func Explain(err error, path, remedy string) error {
	if code := primaryCode(err); code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB {
		return &DamagedError{Path: path, Cause: err, Remedy: remedy}
	}
	return err
}

// NamesFile reports whether err is one of this package's errors, which give the file's path.
func NamesFile(err error) bool {
	return errors.As(err, new(*DamagedError)) || errors.As(err, new(*ReplacedError)) || errors.As(err, new(*ReadOnlyError))
}

func isBusy(err error) bool { return primaryCode(err) == sqlite3.SQLITE_BUSY }

// primaryCode returns SQLite's result code without the higher bits, which give details.
// It returns 0 for an error that is not SQLite's.
func primaryCode(err error) int {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return 0
	}
	return failure.Code() & 0xff
}
