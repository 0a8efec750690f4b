package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/zeebo/xxh3"
)

const (
	// entryLifetime lets an entry outlive every attempt to send its alert.
	entryLifetime = 8 * staleAfter
	// lockPoll is how often a process asks for a lock that another holds.
	lockPoll = 100 * time.Millisecond
)

// A sentLog keeps what has been sent and what is left to send, for all processes that send the same alerts.
type sentLog interface {
	get(ctx context.Context, key string) (value []byte, found bool, err error)
	put(ctx context.Context, key string, value []byte) error
	// lock waits until no other process is sending to a channel.
	lock(ctx context.Context, channel string) (unlock func(), err error)
	// prune removes the entries that are past entryLifetime.
	prune(ctx context.Context) error
}

// logKey returns a key that can name a file.
func logKey(prefix, id string) string {
	return fmt.Sprintf("%s-%x", prefix, xxh3.HashString128(id).Bytes())
}

// getJSON leaves value as it is if the log has no such entry.
func getJSON(ctx context.Context, log sentLog, key string, value any) error {
	encoded, _, err := log.get(ctx, key)
	if err != nil || len(encoded) == 0 {
		return err
	}
	return json.Unmarshal(encoded, value)
}

func putJSON(ctx context.Context, log sentLog, key string, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return log.put(ctx, key, encoded)
}

// A folderLog is a folder with a file for each entry.
type folderLog string

func (f folderLog) path(key string) string { return filepath.Join(string(f), key) }

func (f folderLog) get(_ context.Context, key string) ([]byte, bool, error) {
	value, err := os.ReadFile(f.path(key))
	if errors.Is(err, os.ErrNotExist) {
		return nil, false, nil
	}
	return value, err == nil, err
}

// put replaces the file in one step, so that a kill leaves no half of it.
func (f folderLog) put(_ context.Context, key string, value []byte) error {
	if err := os.MkdirAll(string(f), 0o750); err != nil {
		return err
	}
	draft := f.path(key + ".new")
	if err := os.WriteFile(draft, value, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.path(key))
}

func (f folderLog) lock(ctx context.Context, channel string) (func(), error) {
	if err := os.MkdirAll(string(f), 0o750); err != nil {
		return nil, err
	}
	// The lock lies beside the folder, where prune cannot remove it.
	file := flock.New(string(f) + "-" + channel + ".lock")
	_, err := file.TryLockContext(ctx, lockPoll)
	return func() { _ = file.Close() }, err
}

func (f folderLog) prune(context.Context) error {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > entryLifetime {
			_ = os.Remove(f.path(entry.Name())) // Another process may have removed it.
		}
	}
	return err
}
