package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/mongodb"
)

// A Store is a store.Shared.
type Store struct {
	*Cluster
	stream  extensions.Stream
	leading sync.Mutex
	// claimedIn is the term that holds the tasks claimed since the last Release.
	claimedIn atomic.Pointer[term]

	// writing is held for a transaction, and guards session.
	writing chan struct{}
	session *mongo.Session
}

var _ store.Shared = (*Store)(nil)

func (c *Cluster) open(spider, id string) *Store {
	return &Store{Cluster: c, stream: extensions.Stream{Store: id, Spider: spider}, writing: make(chan struct{}, 1)}
}

// Stream implements store.Store.
func (s *Store) Stream() extensions.Stream { return s.stream }

// Close leaves the Cluster open.
func (s *Store) Close() error {
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	if s.session != nil {
		s.lease.mu.Lock()
		defer s.lease.mu.Unlock()
		s.lease.self.Sessions = slices.DeleteFunc(s.lease.self.Sessions, func(id bson.Raw) bool { return slices.Equal(id, s.session.ID()) })
		s.session.EndSession(context.Background())
		s.session = nil
	}
	return nil
}

// prefix starts the ids of a batch's documents.
func (s *Store) prefix(number int) string { return fmt.Sprintf("%s/%08x/", s.stream.Spider, number) }

// within matches the ids that start with a prefix, which ends in a slash, and are
// above prefix and after.
func within(prefix, after string) bson.M {
	return bson.M{"$gt": prefix + after, "$lt": prefix[:len(prefix)-1] + "0"}
}

// View implements store.Store.
func (s *Store) View(ctx context.Context, read func(store.Reader) error) error {
	return s.patiently(ctx, func() error { return read(reader{s, ctx}) })
}

// Update implements store.Store.
func (s *Store) Update(ctx context.Context, write func(store.Tx) error) error {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.session == nil {
		session, err := s.db.Client().StartSession()
		if err != nil {
			return err
		}
		s.session = session
		if err := s.lease.change(ctx, func(w *Worker) { w.Sessions = append(w.Sessions, session.ID()) }); err != nil {
			return err
		}
	}
	return s.patiently(ctx, func() error { return s.transact(mongo.NewSessionContext(ctx, s.session), write) })
}

var (
	transactionOptions = options.Transaction().SetReadConcern(readconcern.Local()).SetReadPreference(readpref.Primary())
	takeTurn           = bson.A{bson.M{"$set": bson.M{"turn": bson.M{"$add": bson.A{"$turn", 1}}, "now": "$$NOW"}}}
)

func (s *Store) transact(ctx context.Context, write func(store.Tx) error) error {
	if err := s.session.StartTransaction(transactionOptions); err != nil {
		return err
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*outageLimit)
	defer cancel()
	t := &tx{reader: reader{s, ctx}}
	err := s.spiders.FindOneAndUpdate(ctx, bson.M{"_id": s.stream.Spider}, takeTurn, options.FindOneAndUpdate().SetReturnDocument(options.After)).Decode(&t.spider)
	if errors.Is(err, mongo.ErrNoDocuments) || err == nil && t.spider.Store != s.stream.Store {
		err = errors.New("the store was deleted or replaced while it was open; start recrawl again")
	}
	if err == nil {
		err = write(t)
	}
	if err != nil {
		_ = s.session.AbortTransaction(ending) // the next transaction of the session aborts it too
		return err
	}
	for {
		// Only asking again can tell whether a commit that got no answer took place.
		err := s.session.CommitTransaction(ending)
		switch unknown := hasLabel(err, "UnknownTransactionCommitResult") || isPassing(err) && !hasLabel(err, "TransientTransactionError"); {
		case !unknown:
			return err
		case ending.Err() != nil || ctx.Err() != nil:
			_ = s.session.AbortTransaction(ending) // for one that never reached the server
			// Not wrapped, so that it is not taken for one to try again.
			return errors.New(mongodb.Explain(s.uri, err).Error())
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// DropBatch implements store.Store.
func (s *Store) DropBatch(ctx context.Context, number int) error {
	for _, collection := range []*mongo.Collection{s.tasks, s.items, s.values} {
		if err := s.drop(ctx, collection, bson.M{"_id": within(s.prefix(number), "")}); err != nil {
			return err
		}
	}
	return s.drop(ctx, s.journal, bson.M{"batch": s.prefix(number)})
}

// drop is outside any transaction, so it deletes one document at a time and holds no lock.
func (c *Cluster) drop(ctx context.Context, collection *mongo.Collection, filter bson.M) error {
	return c.patiently(ctx, func() error {
		_, err := collection.DeleteMany(ctx, filter)
		return err
	})
}
