package sqlite

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

const (
	// changesFile gets a line with the spider's name for each announcement. It may be deleted at any time.
	changesFile = "changes.log"
	// maxChangesSize is the size at which that file starts again.
	maxChangesSize = 1 << 20
)

// Announce implements store.Announcer.
func (t *tx) Announce() error {
	t.announces = true
	return nil
}

// announce follows a commit, which must not fail for its sake. `serve` makes up for a
// lost announcement by looking at every spider now and then.
func (s *Store) announce() {
	if s.path == sqlitefile.InMemory {
		return
	}
	folder := filepath.Dir(filepath.Dir(s.path))
	path := filepath.Join(folder, changesFile)
	if info, err := os.Stat(path); err == nil && info.Size() > maxChangesSize {
		_ = os.Remove(path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return
	}
	_, _ = file.WriteString(s.stream.Spider + "\n")
	_ = file.Close()
}

// A watcher reads the lines that are added to a folder's changesFile.
type watcher struct {
	path string
	// seen is the file at the last look, or nil if there was none. It has been read up to offset.
	seen   os.FileInfo
	offset int64
}

// Watch returns a watcher of the spiders in a store's folder.
func Watch(folder string) store.Watcher {
	w := &watcher{path: filepath.Join(folder, changesFile)}
	if info, err := os.Stat(w.path); err == nil {
		w.seen = info
		w.offset = info.Size()
	}
	return w
}

// Changes implements store.Watcher.
func (w *watcher) Changes(context.Context) (changes store.Changes, err error) {
	file, err := os.Open(w.path)
	if errors.Is(err, os.ErrNotExist) {
		changes.All = w.seen != nil
		w.seen = nil
		w.offset = 0
		return changes, nil
	}
	if err != nil {
		return changes, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return changes, err
	}
	startedAgain := w.seen != nil && (!os.SameFile(w.seen, info) || info.Size() < w.offset)
	w.seen = info
	if startedAgain {
		w.offset = info.Size()
		return store.Changes{All: true}, nil
	}
	added, err := io.ReadAll(io.NewSectionReader(file, w.offset, info.Size()-w.offset))
	if err != nil {
		return changes, err
	}
	// A line that is only half written is left for the next call.
	lines := string(added)
	lines = lines[:strings.LastIndex(lines, "\n")+1]
	w.offset += int64(len(lines))
	return store.Changes{Spiders: strings.Fields(lines)}, nil
}
