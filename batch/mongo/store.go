package mongo

import (
	"context"
	"errors"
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
	"github.com/recrawl/recrawl/internal/base/backoff"
	"github.com/recrawl/recrawl/internal/base/mongodb"
)

// A Store is a store.Shared.
type Store struct {
	*Cluster
	// stream has the name that the spider is stored under, and name the one that it was opened by.
	stream  extensions.Stream
	name    string
	leading sync.Mutex
	closed  atomic.Bool
	// claimTerm is the term that holds the tasks claimed since the last Release.
	claimTerm atomic.Pointer[term]

	// writing is held for a transaction, and guards session, which is nil after one that succeeded.
	writing chan struct{}
	session *mongo.Session
}

var _ store.Shared = (*Store)(nil)

func (c *Cluster) open(spider, id string) *Store {
	return &Store{Cluster: c, stream: extensions.Stream{Store: id, Spider: spider}, name: spider, writing: make(chan struct{}, 1)}
}

// Stream implements store.Store.
func (s *Store) Stream() extensions.Stream {
	return extensions.Stream{Store: s.stream.Store, Spider: s.name}
}

// Close implements store.Store. It waits for a transaction that is under way, and leaves
// the Cluster open.
func (s *Store) Close() error {
	s.closed.Store(true)
	s.writing <- struct{}{}
	defer func() { <-s.writing }()
	if s.session == nil {
		return nil
	}
	s.sessions.end(s.session)
	s.session = nil
	return nil
}

func (s *Store) checkOpen() error {
	if s.closed.Load() {
		return store.ErrClosed
	}
	return nil
}

// retry is Cluster.retry for a store that is still open.
func (s *Store) retry(ctx context.Context, call func() error) error {
	if err := s.checkOpen(); err != nil {
		return err
	}
	return s.Cluster.retry(ctx, call)
}

// term is lease.term for a store that is still open.
func (s *Store) term(ctx context.Context) (*term, error) {
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	return s.lease.term(ctx)
}

// View implements store.Store.
func (s *Store) View(ctx context.Context, read func(store.Reader) error) error {
	return s.retry(ctx, func() error { return read(reader{s, ctx}) })
}

// Update implements store.Store.
func (s *Store) Update(ctx context.Context, write func(store.Tx) error) error {
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.checkOpen(); err != nil {
		return err
	}
	if s.session == nil {
		session, err := s.sessions.take(ctx)
		if err != nil {
			return err
		}
		s.session = session
	}
	inSession := mongo.NewSessionContext(ctx, s.session)
	if err := s.retry(ctx, func() error { return s.transact(inSession, write) }); err != nil {
		// The store keeps the session, whose next transaction aborts this one if that is still open.
		return err
	}
	s.sessions.giveBack(s.session)
	s.session = nil
	return nil
}

var (
	transactionOptions = options.Transaction().SetReadConcern(readconcern.Local()).SetReadPreference(readpref.Primary())
	nextTurn           = bson.A{bson.M{"$set": bson.M{"turn": bson.M{"$add": bson.A{"$turn", 1}}, "now": "$$NOW"}}}
	commitBackoff      = backoff.Policy{First: 50 * time.Millisecond}

	errReplaced = errors.New("the store was deleted or replaced while it was open; start recrawl again")
)

// transact makes one attempt at a transaction.
func (s *Store) transact(ctx context.Context, write func(store.Tx) error) error {
	if err := s.session.StartTransaction(transactionOptions); err != nil {
		return err
	}
	// A commit or an abort is sent even after ctx has been cancelled.
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*outageLimit)
	defer cancel()
	spider, err := s.lockSpider(ctx)
	if err == nil {
		err = write(&tx{reader: reader{s, ctx}, spider: spider})
	}
	if err != nil {
		_ = s.session.AbortTransaction(ending) // if this fails, the session's next transaction aborts it
		return err
	}
	return s.commit(ctx, ending)
}

// lockSpider writes the spider's document, which keeps out other transactions, and checks
// that this is still the store that was opened.
func (s *Store) lockSpider(ctx context.Context) (spider spiderDocument, err error) {
	updated := options.FindOneAndUpdate().SetReturnDocument(options.After)
	err = s.spiders.FindOneAndUpdate(ctx, bson.M{"_id": s.stream.Spider}, nextTurn, updated).Decode(&spider)
	switch {
	case errors.Is(err, mongo.ErrNoDocuments):
		return spider, errReplaced
	case err != nil:
		return spider, err
	case spider.Store.ID != s.stream.Store:
		return spider, errReplaced
	default:
		return spider, s.checkFormat(spider.Format)
	}
}

// commit sends the commit under the context ending. If no answer comes, only sending it
// again can tell whether it took place, so it does that until either context ends.
func (s *Store) commit(ctx, ending context.Context) error {
	for failures := 1; ; failures++ {
		err := s.session.CommitTransaction(ending)
		if !isUnknownCommit(err) {
			return err
		}
		if ending.Err() != nil || ctx.Err() != nil {
			_ = s.session.AbortTransaction(ending) // in case the commit never reached the server
			// The cause is not wrapped, or retry would repeat a transaction that may have committed.
			return errors.New(mongodb.Explain(s.uri, err).Error())
		}
		time.Sleep(commitBackoff.Wait(failures))
	}
}

// isUnknownCommit reports whether a commit that returned err may or may not have taken place.
func isUnknownCommit(err error) bool {
	if hasLabel(err, labelUnknownCommit) {
		return true
	}
	return isTransient(err) && !hasLabel(err, labelTransientTransaction)
}

// DropBatch implements store.Store.
func (s *Store) DropBatch(ctx context.Context, number int) error {
	prefix := s.batchPrefix(number)
	if err := s.drop(ctx, bson.M{"_id": within(prefix, "")}, s.tasks, s.items, s.values); err != nil {
		return err
	}
	return s.drop(ctx, bson.M{"batch": prefix}, s.journal)
}

// drop deletes the documents that match, from each collection in turn. It runs outside any
// transaction, so it holds no lock for long.
func (s *Store) drop(ctx context.Context, filter bson.M, collections ...*mongo.Collection) error {
	for _, collection := range collections {
		err := s.retry(ctx, func() error {
			_, err := collection.DeleteMany(ctx, filter)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
