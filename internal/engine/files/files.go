// Package files stores downloads under their hashes, in a folder or in S3. A file is there whole, or not at all.
package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"os"
	"path/filepath"
	"time"
)

// A Storage has files by their paths.
type Storage interface {
	// Drafts returns the folder in which downloads are written until they are complete.
	Drafts() string
	Has(ctx context.Context, path string) (bool, error)
	// Take stores a complete draft durably. It may move the draft away.
	Take(ctx context.Context, draft, path string) error
}

// Path returns where the file with a hash is stored. Nothing that a site says has a part in it.
func Path(sha256 string) string { return sha256[:2] + "/" + sha256 }

// A Draft is a download that is under way.
type Draft struct {
	file *os.File
	hash hash.Hash
	size int64
}

// NewDraft returns an empty draft, which must be discarded in the end.
func NewDraft(storage Storage) (*Draft, error) {
	if err := os.MkdirAll(storage.Drafts(), 0o777); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(storage.Drafts(), "")
	return &Draft{file: file, hash: sha256.New()}, err
}

func (d *Draft) Write(p []byte) (int, error) {
	count, err := d.file.Write(p)
	d.hash.Write(p[:count])
	d.size += int64(count)
	return count, err
}

// Store puts the draft into the storage, unless that has such a file already.
func (d *Draft) Store(ctx context.Context, storage Storage) (sha256 string, size int64, err error) {
	sha256 = hex.EncodeToString(d.hash.Sum(nil))
	if exists, err := storage.Has(ctx, Path(sha256)); exists || err != nil {
		return sha256, d.size, err
	}
	if err := errors.Join(d.file.Chmod(0o644), d.file.Sync(), d.file.Close()); err != nil {
		return "", 0, err
	}
	return sha256, d.size, storage.Take(ctx, d.file.Name(), Path(sha256))
}

// Discard removes what is left of a draft, which may be nil.
func (d *Draft) Discard() {
	if d != nil && d.file != nil {
		_ = d.file.Close() // Store may have closed it, and moved it.
		_ = os.Remove(d.file.Name())
	}
}

// Tidy removes the drafts that killed processes have left.
func Tidy(storage Storage) {
	const abandonedAfter = time.Hour
	entries, _ := os.ReadDir(storage.Drafts()) // It may not exist.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(storage.Drafts(), entry.Name())) // Another process may have done so.
		}
	}
}

// A Folder is a Storage on disk.
type Folder string

// Drafts implements Storage.
func (f Folder) Drafts() string { return filepath.Join(string(f), ".drafts") }

// Has implements Storage.
func (f Folder) Has(_ context.Context, path string) (bool, error) {
	_, err := os.Stat(filepath.Join(string(f), path))
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Take implements Storage.
func (f Folder) Take(_ context.Context, draft, path string) error {
	target := filepath.Join(string(f), path)
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	if err := os.Rename(draft, target); err != nil {
		return err
	}
	for _, folder := range []string{filepath.Dir(target), string(f)} {
		if dir, err := os.Open(folder); err == nil {
			_ = dir.Sync() // Windows cannot sync a folder, and need not.
			_ = dir.Close()
		}
	}
	return nil
}
