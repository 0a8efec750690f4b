package kept

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A Folder is a Storage on a local disk, which only its owner can read. Nothing in it is synced.
type Folder string

func (f Folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

// List implements Storage.
func (f Folder) List(ctx context.Context, folder string) (files []File, err error) {
	entries, err := os.ReadDir(f.path(folder))
	if err != nil {
		return nil, ignoreMissing(err)
	}
	for _, entry := range entries {
		if folder == "" && entry.IsDir() {
			inside, err := f.List(ctx, entry.Name())
			if err != nil {
				return nil, err
			}
			files = append(files, inside...)
		}
		if folder == "" || !entry.Type().IsRegular() {
			continue
		}
		// Another process may have removed it since.
		if info, err := entry.Info(); err == nil {
			files = append(files, File{Name: folder + "/" + entry.Name(), Size: info.Size()})
		}
	}
	return files, nil
}

// Append implements Storage.
func (f Folder) Append(_ context.Context, name string, offset int64, parts ...[]byte) error {
	flags := os.O_WRONLY
	if offset == 0 {
		flags |= os.O_CREATE
		if err := os.MkdirAll(filepath.Dir(f.path(name)), 0o700); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(f.path(name), flags, 0o600)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := file.WriteAt(part, offset); err != nil {
			return errors.Join(err, file.Close())
		}
		offset += int64(len(part))
	}
	return file.Close()
}

// Read implements Storage.
func (f Folder) Read(_ context.Context, name string, offset, length int64) ([]byte, error) {
	file, err := os.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	data := make([]byte, length)
	_, err = file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		return nil, fs.ErrNotExist
	}
	return data, err
}

// Remove implements Storage.
func (f Folder) Remove(_ context.Context, name string) error {
	return ignoreMissing(os.Remove(f.path(name)))
}

// Disk implements Storage, once the folder exists.
func (f Folder) Disk(context.Context) (free, total int64, err error) { return diskSpace(string(f)) }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
