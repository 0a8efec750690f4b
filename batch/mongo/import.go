package mongo

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// Import copies a spider's store in, under the same id, so that its stats go on.
// It replaces an earlier copy that nothing has run on, and reports false if the
// original has not changed since.
func (c *Cluster) Import(ctx context.Context, from store.Store) (copied bool, err error) {
	stream := from.Stream()
	found, err := c.register(ctx, stream.Spider, spiderDocument{Store: stream.Store, Copying: true})
	if err != nil {
		return false, err
	}
	to := c.open(stream.Spider, stream.Store)
	defer func() { err = errors.Join(err, to.Close()) }()
	original, originalErr := state.NewJournal(from).Head(ctx)
	head, err := state.NewJournal(to).Head(ctx)
	switch err = cmp.Or(originalErr, err); {
	case err != nil:
		return false, err
	case found.Copying:
	case found.Store == stream.Store && original == found.Imported:
		return false, nil
	case found.Store == stream.Store && head != found.Imported:
		return false, fmt.Errorf("spider %s has run both in the folder and on MongoDB since it was copied; copy it into another database", stream.Spider)
	case found.Store != stream.Store && head != 0:
		return false, fmt.Errorf("the MongoDB store has batches of spider %s already", stream.Spider)
	}

	mark := func(copying bool) error {
		_, err := c.spiders.UpdateByID(ctx, stream.Spider, bson.M{"$set": bson.M{"store": stream.Store, "copying": copying, "imported": head}})
		return mongodb.Explain(c.uri, err)
	}
	if err := mark(true); err != nil {
		return false, err
	}
	for _, collection := range []*mongo.Collection{c.values, c.tasks, c.items, c.versions, c.pages, c.journal} {
		if err := c.drop(ctx, collection, bson.M{"_id": within(stream.Spider+"/", "")}); err != nil {
			return false, err
		}
	}
	if err := state.Copy(ctx, from, to); err != nil {
		return false, err
	}
	if head, err = state.NewJournal(to).Head(ctx); err != nil {
		return false, err
	}
	return true, mark(false)
}
