package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/base/mongodb"
)

func (s *session) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backup DIR", Short: "Copy the store to a new folder, even while it is in use", Args: cobra.ExactArgs(1),
		Example: "  recrawl backup backups/$(date +%F)",
		RunE:    s.withConfig(func(ctx context.Context, args []string) error { return s.backup(ctx, args[0]) }),
	}
}

func (s *session) backup(ctx context.Context, dir string) error {
	c := s.app.Config
	if mongodb.IsURI(c.Store) {
		return usagef("backup copies a store in a folder, and this one is on MongoDB: use `mongodump --oplog`, or a snapshot of its disk")
	}
	if dir == "" {
		return usagef("name a folder for the backup")
	}
	result, err := sqlite.Backup(ctx, c.Store, dir)
	if err != nil {
		return err
	}
	s.printf("Copied %s to %s (%s).", english.Plural(result.Spiders, "spider", ""), dir, humanize.IBytes(uint64(result.Bytes)))
	if c.Stats.Mongo != "" {
		s.tellf("The stats are on MongoDB, and are not in the backup.")
	}
	if len(result.NotCopied) > 0 {
		lacks := english.Plural(len(result.NotCopied), "damaged file", "")
		return fmt.Errorf("%w\nThe backup lacks %s, so keep the earlier ones", errors.Join(result.NotCopied...), lacks)
	}
	return nil
}
