package mongo

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch/store"
)

// Now implements store.Shared.
func (s *Store) Now() time.Time { return s.lease.now() }

// Join implements store.Shared. It writes its own rules before it reads those of others,
// so of two workers that differ at least one sees the other.
func (s *Store) Join(ctx context.Context, rules string) (leave func(), err error) {
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	member := membership{Spider: s.stream.Spider, Rules: rules}
	leave = func() {
		ctx, cancel := context.WithTimeout(context.Background(), renewInterval)
		defer cancel()
		// If this write fails, the next renewal carries the change.
		_ = s.lease.leave(ctx, member)
	}
	err = s.lease.join(ctx, member)
	if err == nil {
		err = s.refuseOtherRules(ctx, member)
	}
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

// refuseOtherRules returns a *store.MismatchError if a running worker has other rules for the spider.
func (s *Store) refuseOtherRules(ctx context.Context, member membership) error {
	otherRules := bson.M{"spider": member.Spider, "rules": bson.M{"$ne": member.Rules}}
	other, err := s.findRenewingWorker(ctx, bson.M{"memberships": bson.M{"$elemMatch": otherRules}})
	if err != nil || other == nil {
		return err
	}
	return &store.MismatchError{Spider: member.Spider, Other: other.String()}
}

// Crawling implements store.Shared.
func (s *Store) Crawling(ctx context.Context, number int) error {
	if err := s.checkOpen(); err != nil {
		return err
	}
	return s.lease.change(ctx, func(w *Worker) {
		w.Duties = slices.DeleteFunc(w.Duties, func(d Duty) bool { return d.Spider == s.stream.Spider })
		if number != 0 {
			w.Duties = append(w.Duties, Duty{Spider: s.stream.Spider, Batch: number})
		}
	})
}

// Fleet implements store.Shared.
func (s *Store) Fleet(ctx context.Context) (fleet store.Fleet, err error) {
	current, err := s.term(ctx)
	if err != nil {
		return fleet, err
	}
	err = s.retry(ctx, func() error {
		fleet, err = s.readFleet(ctx, current)
		if err != nil {
			return err
		}
		fleet.Pauses, err = s.readPauses(ctx)
		return err
	})
	return fleet, err
}

// readFleet fills in all but the pauses.
func (s *Store) readFleet(ctx context.Context, current *term) (store.Fleet, error) {
	fleet := store.Fleet{Rank: -1}
	var leader leaderDocument
	err := s.leaders.FindOne(ctx, bson.M{"_id": s.stream.Spider}).Decode(&leader)
	if err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
		return fleet, err
	}
	// A worker whose lease has expired counts until it is reaped, since it may only be slow.
	find := options.Find().SetSort(ascending("_id")).SetProjection(bson.M{"sessions": 0, "memberships": 0})
	workers, err := findAll[Worker](ctx, s.workers, bson.M{}, find)
	if err != nil {
		return fleet, err
	}
	for _, worker := range workers {
		if worker.ID == leader.Worker {
			fleet.HasLeader = true
		}
		duty := worker.duty(s.stream.Spider)
		if duty == nil || duty.Batch == 0 {
			continue
		}
		if worker.ID == current.id && s.claimTerm.Load() == current {
			fleet.Rank = fleet.Size
		}
		fleet.Size++
	}
	return fleet, nil
}

// readPauses returns what is left of each host's pause.
func (s *Store) readPauses(ctx context.Context) (map[string]time.Duration, error) {
	now := s.Now()
	pauses, err := findAll[pauseDocument](ctx, s.pauses, bson.M{"until": bson.M{"$gt": now}})
	remaining := map[string]time.Duration{}
	for _, pause := range pauses {
		remaining[pause.Host] = pause.Until.Sub(now)
	}
	return remaining, err
}

type pauseDocument struct {
	Host  string    `bson:"_id"`
	Until time.Time `bson:"until"`
}

// Pause implements store.Shared.
func (s *Store) Pause(ctx context.Context, host string, wait time.Duration) error {
	return s.retry(ctx, func() error {
		_, err := s.pauses.UpdateByID(ctx, host, bson.M{"$max": bson.M{"until": s.Now().Add(wait)}}, options.UpdateOne().SetUpsert(true))
		return err
	})
}
