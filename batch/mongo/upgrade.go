package mongo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/migrate"
	"github.com/recrawl/recrawl/internal/base/mongodb"
)

const (
	formatID = "format"
	// upgradeLock is the _id in recrawl_leaders of the process that migrates. No spider
	// can have this name.
	upgradeLock = "/upgrade"
)

var upgradeLockBackoff = backoff.Policy{First: 20 * time.Millisecond, Limit: 500 * time.Millisecond}

// A formatDocument is the one document of recrawl_format.
type formatDocument struct {
	// Format is raised before the migrations start, so that an older recrawl refuses a
	// store that is half migrated.
	Format int `bson:"format"`
	// Migrated is how many migrations have finished. Format 1 did not write it.
	Migrated *int `bson:"migrated"`
}

// readFormat returns how many migrations have finished. It refuses a newer format.
func (c *Cluster) readFormat(ctx context.Context) (int, error) {
	var found formatDocument
	err := c.formats.FindOne(ctx, bson.M{"_id": formatID}).Decode(&found)
	if err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
		return 0, err
	}
	if err := c.checkFormat(found.Format); err != nil {
		return 0, err
	}
	if found.Migrated == nil {
		return found.Format, nil
	}
	return *found.Migrated, nil
}

func (c *Cluster) checkFormat(format int) error {
	return mongodb.Explain(c.uri, c.migrations.Check(format))
}

// writeFormat marks the store as having this recrawl's format, with some of the migrations finished.
func (c *Cluster) writeFormat(ctx context.Context, migrated int) error {
	raise := bson.M{"$max": formatDocument{Format: c.migrations.Format(), Migrated: &migrated}}
	_, err := c.formats.UpdateByID(ctx, formatID, raise, options.UpdateOne().SetUpsert(true))
	return err
}

// upgrade returns once the store has all migrations, whichever process ran them.
func (c *Cluster) upgrade(ctx context.Context) error {
	// The lock gets a lease of its own, so that a process that only reads is not left a worker.
	lockLease := newLease(c)
	lockLease.edit(func(w *Worker) { w.LockOnly = true })
	defer lockLease.end()
	for failures := 1; ; failures++ {
		err := c.retry(ctx, func() error { return c.tryUpgrade(ctx, lockLease) })
		if _, locked := errors.AsType[*store.LedError](err); !locked {
			return err
		}
		if err := duration.Sleep(ctx, upgradeLockBackoff.Wait(failures)); err != nil {
			return err
		}
	}
}

// tryUpgrade returns a *store.LedError if another process is migrating the store. The lock
// is free again when lockLease ends or expires.
func (c *Cluster) tryUpgrade(ctx context.Context, lockLease *lease) error {
	migrated, err := c.readFormat(ctx)
	if err != nil || migrated == c.migrations.Format() {
		return err
	}
	term, err := lockLease.term(ctx)
	if err != nil {
		return err
	}
	if err := c.takeLead(ctx, upgradeLock, term.id); err != nil {
		return err
	}
	locked, cancel := term.bind(ctx)
	defer cancel()
	err = c.runMigrations(locked)
	if err != nil && term.ctx.Err() != nil {
		// The lease expired, so the lock may have passed on.
		return &store.LedError{Spider: upgradeLock, Leader: "another process"}
	}
	return err
}

// runMigrations must be called with the upgrade lock held.
func (c *Cluster) runMigrations(ctx context.Context) error {
	format := c.migrations.Format()
	migrated, err := c.readFormat(ctx)
	if err != nil || migrated == format {
		return err
	}
	// This also matches the leases of format 1, which have no such field.
	older, err := c.findRenewingWorker(ctx, bson.M{"format": bson.M{"$not": bson.M{"$gte": format}}})
	if err != nil {
		return err
	}
	if older != nil {
		return mongodb.Explain(c.uri, &migrate.InUseError{From: migrated, To: format, User: fmt.Sprintf("an older recrawl (%s)", older)})
	}

	// From here on an older recrawl cannot connect.
	if err := c.writeFormat(ctx, migrated); err != nil {
		return err
	}
	// One that has connected but has no lease yet cannot commit. This waits for open transactions.
	if _, err := c.spiders.UpdateMany(ctx, bson.M{}, bson.M{"$max": bson.M{"format": format}}); err != nil {
		return err
	}
	return c.migrations.Run(ctx, c, migrated, func(reached int) error { return c.writeFormat(ctx, reached) })
}
