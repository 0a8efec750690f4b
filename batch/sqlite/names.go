package sqlite

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

// linkExtension ends the name of a file that holds the name which a renamed spider is stored
// under. The database itself is never renamed, since other processes may have it open.
const linkExtension = ".link"

// A Directory is the path of a store's folder. Its methods tell which spiders that holds, and open none.
type Directory string

// storedAs returns the name that a spider's file has. If a link cannot be read, it returns the
// spider's own name with the error.
func storedAs(folder, spider string) (string, error) {
	path := filepath.Join(folder, spidersFolder, spider+linkExtension)
	if !exists(path) {
		return spider, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return spider, err
	}
	name := strings.TrimSpace(string(content))
	if CheckName(name) != nil {
		return spider, errors.New(path + " is damaged: it must hold the first name of the renamed spider, which its .db file has")
	}
	return name, nil
}

// StoredAs returns the name that a spider is stored under: its own, unless it was renamed.
func (d Directory) StoredAs(_ context.Context, spider string) (string, error) {
	return storedAs(string(d), spider)
}

// Has reports whether a name leads to a store.
func (d Directory) Has(_ context.Context, spider string) (bool, error) {
	return Exists(string(d), spider), nil
}

// Link makes a name lead to the store that is kept under another, durably and in one step.
func (d Directory) Link(_ context.Context, spider, storedAs string) error {
	if err := errors.Join(CheckName(spider), CheckName(storedAs)); err != nil {
		return err
	}
	folder := filepath.Join(string(d), spidersFolder)
	draft := filepath.Join(folder, "."+rand.Text())
	defer func() { _ = os.Remove(draft) }() // It is gone unless a step has failed.
	if err := sqlitefile.WriteFile(draft, strings.NewReader(storedAs+"\n"), 0o644); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(folder, spider+linkExtension)); err != nil {
		return err
	}
	return sqlitefile.SyncFolder(folder)
}

// Names maps every name that leads to a store to the name which that is stored under.
func (d Directory) Names(context.Context) (map[string]string, error) {
	entries, err := os.ReadDir(filepath.Join(string(d), spidersFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := map[string]string{}
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		name := strings.TrimSuffix(entry.Name(), extension)
		if (extension == ".db" || extension == linkExtension) && CheckName(name) == nil {
			names[name], _ = storedAs(string(d), name) // Opening the spider reports a damaged link.
		}
	}
	return names, nil
}
