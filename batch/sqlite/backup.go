package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/recrawl/recrawl/internal/base/sqlitefile"
)

// These are the parts of a store's folder that cannot be made again.
const (
	statsFile     = "stats.db"
	pluginsFolder = "plugins"
	spidersFolder = "spiders"
)

// backupOrder puts the spiders last, so that what follows their journals is never ahead of them.
var backupOrder = []string{statsFile, pluginsFolder, spidersFolder}

// notCopiedFile lists, in a backup, the files that it lacks.
const notCopiedFile = "NOT-COPIED.txt"

// A BackupResult says what a backup holds.
type BackupResult struct {
	// Spiders counts the spiders' files, and Bytes is the size of all files.
	Spiders int
	Bytes   int64
	// NotCopied has the reason for each damaged file that was left out.
	NotCopied []error
}

// Backup copies a store's folder to dir, which must be new or empty. Other processes may
// use the store meanwhile. Each database is copied as it was at one moment, into one file.
// After an error there is no backup in dir.
func Backup(ctx context.Context, folder, dir string) (result BackupResult, err error) {
	if err := CheckWhole(folder); err != nil {
		return result, err
	}
	if !exists(filepath.Join(folder, spidersFolder)) {
		return result, fmt.Errorf("there is nothing to back up: no spider has run in %s", folder)
	}
	d, err := startDraft(folder, dir)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, d.remove()) }()

	b := &backup{from: folder, to: d.store()}
	for _, name := range backupOrder {
		if err := b.copy(ctx, name); err != nil {
			return result, err
		}
	}
	if len(b.NotCopied) > 0 {
		reasons := fmt.Sprintln(errors.Join(b.NotCopied...))
		if err := sqlitefile.WriteFile(filepath.Join(b.to, notCopiedFile), strings.NewReader(reasons), 0o600); err != nil {
			return result, err
		}
	}
	return b.BackupResult, d.publish()
}

// A backup copies files from one folder to another. Its methods take names relative to both.
type backup struct {
	BackupResult
	from, to string
}

// copy copies a file or a folder. It passes over one that is gone, since a plugin may
// remove its files at any time.
func (b *backup) copy(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := b.copyEntry(ctx, name)
	if errors.As(err, new(*DamagedError)) {
		b.NotCopied = append(b.NotCopied, err)
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) && !exists(filepath.Join(b.from, name)) {
		return nil
	}
	return err
}

// copyEntry follows symbolic links, so that the backup does not depend on their targets.
func (b *backup) copyEntry(ctx context.Context, name string) error {
	info, err := os.Stat(filepath.Join(b.from, name))
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return b.copyFolder(ctx, name, info.Mode().Perm())
	case !info.Mode().IsRegular():
		return nil
	}
	if err := b.copyFile(ctx, name, info.Mode().Perm()); err != nil {
		return fmt.Errorf("copy %s: %w", name, err)
	}
	copied, err := os.Stat(filepath.Join(b.to, name))
	if err != nil {
		return err
	}
	b.Bytes += copied.Size()
	if isSpiderFile(name) {
		b.Spiders++
	}
	return nil
}

func (b *backup) copyFolder(ctx context.Context, name string, perm fs.FileMode) error {
	entries, err := os.ReadDir(filepath.Join(b.from, name))
	if err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(b.to, name), perm|ownerAccess); err != nil {
		return err
	}
	for _, entry := range entries {
		child := filepath.Join(name, entry.Name())
		if !b.needs(child) {
			continue
		}
		if err := b.copy(ctx, child); err != nil {
			return err
		}
	}
	return sqlitefile.SyncFolder(filepath.Join(b.to, name))
}

func isSpiderFile(name string) bool {
	return filepath.Dir(name) == spidersFolder && filepath.Ext(name) == ".db"
}

func (b *backup) needs(name string) bool {
	if filepath.Dir(name) == spidersFolder {
		return isSpiderFile(name) || filepath.Ext(name) == linkExtension
	}
	return filepath.Ext(name) != ".lock" && !sqlitefile.IsCompanion(filepath.Join(b.from, name))
}

func (b *backup) copyFile(ctx context.Context, name string, perm fs.FileMode) error {
	from := filepath.Join(b.from, name)
	to := filepath.Join(b.to, name)
	switch {
	case isSpiderFile(name):
		return sqlitefile.Copy(ctx, from, to, perm, Remedy)
	case filepath.Base(name) == statsFile: // The notify plugin may have one too.
		return sqlitefile.Copy(ctx, from, to, perm, sqlitefile.StatsRemedy)
	}
	isDatabase, err := sqlitefile.IsDatabase(from)
	if err != nil {
		return err
	}
	if isDatabase {
		return sqlitefile.CopyForeign(ctx, from, to, perm, "Put it back from an earlier backup")
	}
	return sqlitefile.CopyFile(from, to, perm)
}
