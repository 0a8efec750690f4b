package mongo

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// Import copies a spider's store in, under the same id, so that its stats go on.
// It replaces an earlier copy that nothing has run on, and reports false if the
// original has not changed since.
func (c *Cluster) Import(ctx context.Context, from store.Store) (copied bool, err error) {
	stream := from.Stream()
	found, err := c.register(ctx, stream.Spider, spiderDocument{Store: storeIdentity{stream.Store}, Copying: true})
	if err != nil {
		return false, err
	}
	to := c.open(stream.Spider, stream.Store)
	defer func() { err = errors.Join(err, to.Close()) }()
	original, err := state.NewJournal(from).Head(ctx)
	if err != nil {
		return false, err
	}
	head, err := state.NewJournal(to).Head(ctx)
	if err != nil {
		return false, err
	}
	sameStore := found.Store.ID == stream.Store
	switch {
	case found.Copying:
		// The spider is new here, or an earlier copy was cut off. There is nothing to keep.
	case sameStore && original == found.Imported:
		return false, nil
	case sameStore && head != found.Imported:
		return false, fmt.Errorf("spider %s has run both in the folder and on MongoDB since it was copied; copy it into another database",
			stream.Spider)
	case !sameStore && head != 0:
		return false, fmt.Errorf("the MongoDB store has batches of spider %s already", stream.Spider)
	}

	if err := to.markImport(ctx, true, head); err != nil {
		return false, err
	}
	if err := to.dropAll(ctx); err != nil {
		return false, err
	}
	if err := state.Copy(ctx, from, to); err != nil {
		return false, err
	}
	if head, err = state.NewJournal(to).Head(ctx); err != nil {
		return false, err
	}
	return true, to.markImport(ctx, false, head)
}

// markImport records in the spider's document whether a copy is under way, and the journal's head.
func (s *Store) markImport(ctx context.Context, copying bool, head int64) error {
	fields := bson.M{"store": storeIdentity{s.stream.Store}, "copying": copying, "imported": head}
	_, err := s.spiders.UpdateByID(ctx, s.stream.Spider, bson.M{"$set": fields})
	return mongodb.Explain(s.uri, err)
}

// dropAll deletes all of the spider's data, but not its document.
func (s *Store) dropAll(ctx context.Context) error {
	return s.drop(ctx, bson.M{"_id": within(s.spiderPrefix(), "")}, s.values, s.tasks, s.items, s.versions, s.pages, s.journal)
}
