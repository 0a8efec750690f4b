package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/recrawl/recrawl/internal/base/duration"
)

const (
	// asideFolder has two files for each `serve` that has had trouble: ID.json is its
	// ServeState, which counts only while the process holds ID.lock.
	asideFolder = "set-aside"
	// asideWriteInterval spaces out the writes of a list.
	asideWriteInterval = 200 * time.Millisecond
)

// ReadServeState joins the states of each `serve` that is running on this machine with the folder as its Config.Data.
func ReadServeState(data string) (all ServeState, err error) {
	live, _, err := asideFiles(data)
	if err != nil {
		return all, err
	}
	for _, file := range live {
		content, err := os.ReadFile(file.list())
		if errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err != nil {
			return all, err
		}
		var own ServeState
		if err := json.Unmarshal(content, &own); err != nil {
			return all, fmt.Errorf("read %s: %w", file.list(), err)
		}
		all.SetAside = sortedByName(append(all.SetAside, own.SetAside...))
		all.Edit = cmp.Or(all.Edit, own.Edit)
	}
	return all, nil
}

// An asideFile is the path of a process's two files, without their suffixes.
type asideFile string

func (f asideFile) list() string { return string(f) + ".json" }

func (f asideFile) lock() string { return string(f) + ".lock" }

func (f asideFile) remove() {
	_ = os.Remove(f.list()) // A file that stays has no lock, and so does not count.
	_ = os.Remove(f.lock())
}

// asideFiles tells the lists of running processes from those that killed ones left.
func asideFiles(data string) (live, stale []asideFile, err error) {
	folder := filepath.Join(data, asideFolder)
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, nil, err
	}
	for _, entry := range entries {
		id, isList := strings.CutSuffix(entry.Name(), ".json")
		if !isList {
			continue
		}
		file := asideFile(filepath.Join(folder, id))
		lock := flock.New(file.lock(), flock.SetFlag(os.O_RDONLY))
		free, err := lock.TryRLock()
		_ = lock.Close()
		switch {
		case free || errors.Is(err, os.ErrNotExist):
			stale = append(stale, file)
		case err != nil:
			return nil, nil, err
		default:
			live = append(live, file)
		}
	}
	return live, stale, nil
}

// publishSetAside keeps this process's list on disk until ctx ends.
func (a *App) publishSetAside(ctx context.Context) {
	_, stale, _ := asideFiles(a.Config.Data) // This only tidies up.
	for _, file := range stale {
		file.remove()
	}
	file := asideFile(filepath.Join(a.Config.Data, asideFolder, strings.ToLower(rand.Text())))
	lock := flock.New(file.lock(), flock.SetPermissions(0o644))
	defer func() {
		_ = lock.Close()
		file.remove()
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.aside.changed:
		}
		state, _ := a.ServeState() // That of a serving process cannot fail.
		if err := file.write(lock, state); err != nil {
			a.Log.Warn().Err(err).Msg("other commands cannot be told which spiders are set aside")
		}
		_ = duration.Sleep(ctx, asideWriteInterval) // The loop checks ctx.
	}
}

// write replaces the list in one step, after taking the lock.
func (f asideFile) write(lock *flock.Flock, state ServeState) error {
	content, err := json.Marshal(state)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.list()), 0o750); err != nil {
		return err
	}
	if err := lock.Lock(); err != nil {
		return err
	}
	draft := string(f) + ".new"
	if err := os.WriteFile(draft, content, 0o644); err != nil {
		return err
	}
	return os.Rename(draft, f.list())
}
