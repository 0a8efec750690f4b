package dashboard

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
)

// restTime is how old a file's last change must be for the next to be sure to get another time.
const restTime = 2 * time.Second

// An overview is what the home page and the metrics show of one spider. It is not changed once it has been read.
type overview struct {
	*Status
	subscriptions []app.Subscription
	newestDone    batch.Record
	// file is the store as it was before the reading, if it was at rest.
	file os.FileInfo
}

// overview opens a spider's file only if that has changed, since the home page asks again and again.
func (s *server) overview(ctx context.Context, c *config.Spider) (o *overview, err error) {
	file := statAtRest(sqlite.Path(s.Config.Store, c.Name))
	if cached, ok := s.overviews.Load(c.Name); ok && cached.(*overview).holdsFor(file) {
		return cached.(*overview), nil
	}
	o = &overview{file: file}
	o.Status, err = s.status(ctx, c)
	if err != nil {
		return nil, err
	}
	o.subscriptions, err = s.SubscriptionsOf(ctx, c)
	if err != nil {
		return nil, err
	}
	o.newestDone, err = batch.NewestDone(ctx, o.store)
	if err != nil && !errors.Is(err, batch.ErrNoBatch) {
		return nil, err
	}
	s.overviews.Store(c.Name, o)
	return o, nil
}

func (o *overview) holdsFor(file os.FileInfo) bool {
	slotHasCome := !o.Next.IsZero() && !o.Next.After(time.Now())
	if file == nil || o.file == nil || slotHasCome {
		return false
	}
	return os.SameFile(file, o.file) && file.Size() == o.file.Size() && file.ModTime().Equal(o.file.ModTime())
}

// statAtRest returns nil unless a database's file holds all of it, with no log beside it, and has not just changed.
func statAtRest(path string) os.FileInfo {
	if _, err := os.Stat(path + "-wal"); !errors.Is(err, os.ErrNotExist) {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil || time.Since(info.ModTime()) < restTime {
		return nil
	}
	return info
}
