package cli

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch/mongo"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/engine/kept"
	statsmongo "github.com/recrawl/recrawl/stats/mongo"
	statssqlite "github.com/recrawl/recrawl/stats/sqlite"
)

func (s *session) copyStoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "copy-store URI", Short: "Copy the store in a folder, with its history and stats, into MongoDB", Args: cobra.ExactArgs(1),
		RunE: s.withConfig(func(ctx context.Context, args []string) error { return s.copyStore(ctx, args[0]) }),
	}
}

func (s *session) copyStore(ctx context.Context, uri string) (err error) {
	c := s.app.Config
	if mongodb.IsURI(c.Store) {
		return usagef("the config's store is MongoDB already; copy while it still names the folder")
	}
	cluster, err := mongo.Connect(ctx, uri)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	names, err := sqlite.Directory(c.Store).Names(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if storedAs := names[name]; storedAs != name {
			if err := cluster.Link(ctx, name, storedAs); err != nil {
				return err
			}
			s.printf("%s: copied under its first name, %s", name, storedAs)
			continue
		}
		copied, err := copySpider(ctx, c.Store, name, cluster)
		if err != nil {
			return err
		}
		if copied {
			s.printf("%s: copied", name)
		} else {
			s.printf("%s: copied before, and left as it is", name)
		}
	}
	if fileExists(c.Stats.File) {
		if err := copyStats(ctx, c.Stats.File, uri); err != nil {
			return err
		}
		s.printf("stats: copied")
	}
	s.copyKeptPages(ctx, cluster)
	s.printf("The folder keeps all of its data. Now set store in %s to the URI of %s.", c.Path, secret.Address(uri))
	return nil
}

// copyKeptPages only tells of a failure, since a page that is missing is fetched.
func (s *session) copyKeptPages(ctx context.Context, to *mongo.Cluster) {
	c := s.app.Config
	if c.KeepPages == 0 {
		return
	}
	keeper := kept.NewKeeper(to.KeptPages(), c.KeepPages)
	defer keeper.Close(ctx)
	copied, err := keeper.CopyFrom(ctx, app.KeptFolder(c.Store))
	if err != nil {
		s.tellf("Some kept pages were not copied, so a reparse would fetch them: %v", err)
	} else if copied > 0 {
		s.printf("kept pages: copied")
	}
}

func copySpider(ctx context.Context, folder, name string, to *mongo.Cluster) (copied bool, err error) {
	from, err := sqlite.Open(ctx, folder, name)
	if err != nil {
		return false, err
	}
	copied, err = to.Import(ctx, from)
	return copied, errors.Join(err, from.Close())
}

func copyStats(ctx context.Context, file, uri string) (err error) {
	from, err := statssqlite.Open(ctx, file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, from.Close(ctx)) }()
	to, err := statsmongo.Open(uri)
	if err != nil {
		return err
	}
	err = from.CopyTo(ctx, to)
	return errors.Join(err, to.Close(ctx))
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
