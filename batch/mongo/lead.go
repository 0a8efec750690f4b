package mongo

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/batch/store"
)

// A leaderDocument is a lock. It holds for as long as its worker has a document.
type leaderDocument struct {
	Spider string `bson:"_id"`
	Worker string `bson:"worker"`
}

// Lead implements store.Store.
func (s *Store) Lead(ctx context.Context) (context.Context, func(), error) {
	current, err := s.term(ctx)
	if err != nil {
		return nil, nil, err
	}
	locked := s.leading.TryLock()
	if !locked {
		return nil, nil, &store.LedError{Spider: s.stream.Spider, Leader: "this process"}
	}
	err = s.retry(ctx, func() error { return s.takeLead(ctx, s.stream.Spider, current.id) })
	if err != nil {
		s.leading.Unlock()
		return nil, nil, err
	}
	led, cancel := current.bind(ctx)
	return led, func() {
		cancel()
		s.resign(current)
	}, nil
}

// takeLead makes a worker the leader under a name, or returns a *store.LedError.
func (c *Cluster) takeLead(ctx context.Context, name, workerID string) error {
	for {
		var leader leaderDocument
		err := findOrInsert(ctx, c.leaders, name, bson.M{"worker": workerID}).Decode(&leader)
		if err != nil || leader.Worker == workerID {
			return err
		}
		// An expired lease is not enough to replace a leader. It must have been reaped,
		// because that is how a slow leader learns that it leads no longer.
		var worker Worker
		err = c.workers.FindOne(ctx, bson.M{"_id": leader.Worker}).Decode(&worker)
		if err == nil {
			return &store.LedError{Spider: name, Leader: worker.String()}
		}
		if !errors.Is(err, mongo.ErrNoDocuments) {
			return err
		}
		if _, err := c.leaders.DeleteOne(ctx, leader); err != nil {
			return err
		}
	}
}

// resign gives up the lead, and then unlocks s.leading. If the server is slow, it goes on in
// the background. If that fails too it abandons the term, which interrupts all of this worker's
// spiders, since a leader that keeps its lease and does nothing would hold up its spider for good.
func (s *Store) resign(held *term) {
	if err := s.deleteLead(held, renewInterval); err == nil {
		s.leading.Unlock()
		return
	}
	go func() {
		defer s.leading.Unlock()
		if err := s.deleteLead(held, leaseTime); err != nil {
			held.end()
			s.lease.current.CompareAndSwap(held, nil)
		}
	}()
}

func (s *Store) deleteLead(held *term, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	_, err := s.leaders.DeleteOne(ctx, leaderDocument{s.stream.Spider, held.id})
	return err
}
