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
	"github.com/recrawl/recrawl/internal/base/duration"
)

// Now implements store.Shared.
func (s *Store) Now() time.Time { return time.Now().Add(time.Duration(s.lease.skew.Load())) }

// Join implements store.Shared. It writes before it reads, so of two that
// differ at least one sees the other.
func (s *Store) Join(ctx context.Context, rules string) (leave func(), err error) {
	duty := Duty{Spider: s.stream.Spider, Rules: rules}
	leave = func() {
		ctx, cancel := context.WithTimeout(context.Background(), renewInterval)
		defer cancel()
		_ = s.lease.change(ctx, func(w *Worker) { // or else the next renewal says so
			if at := slices.IndexFunc(w.Duties, func(d Duty) bool { return d.Spider == duty.Spider && d.Rules == rules }); at >= 0 {
				w.Duties = slices.Delete(w.Duties, at, at+1)
			}
		})
	}
	if err = s.lease.change(ctx, func(w *Worker) { w.Duties = append(w.Duties, duty) }); err == nil {
		err = s.refuseOtherRules(ctx, duty)
	}
	if err != nil {
		leave()
		return nil, err
	}
	return leave, nil
}

// refuseOtherRules waits until each worker with other rules has renewed its lease or
// lost it, since one that was just killed must not keep its successor out.
func (s *Store) refuseOtherRules(ctx context.Context, duty Duty) error {
	filter, renewed := live(true), map[string]time.Time{}
	filter["duties"] = bson.M{"$elemMatch": bson.M{"spider": duty.Spider, "rules": bson.M{"$ne": duty.Rules}}}
	for {
		var others []Worker
		err := s.patiently(ctx, func() (err error) {
			others, err = findAll[Worker](ctx, s.workers, filter)
			return err
		})
		if err != nil || len(others) == 0 {
			return err
		}
		for _, other := range others {
			if first, seen := renewed[other.ID]; seen && other.Renewed.After(first) {
				return &store.MismatchError{Spider: duty.Spider, Other: other.String()}
			}
			renewed[other.ID] = other.Renewed
		}
		if err := duration.Sleep(ctx, renewInterval/8); err != nil {
			return err
		}
	}
}

// Crawling implements store.Shared.
func (s *Store) Crawling(ctx context.Context, number int) error {
	return s.lease.change(ctx, func(w *Worker) {
		if duty := w.duty(s.stream.Spider); duty != nil {
			duty.Batch = number
		}
	})
}

// Fleet implements store.Shared.
func (s *Store) Fleet(ctx context.Context) (fleet store.Fleet, err error) {
	current, err := s.lease.term(ctx)
	if err != nil {
		return fleet, err
	}
	err = s.patiently(ctx, func() error {
		fleet = store.Fleet{Rank: -1, Pauses: map[string]time.Duration{}}
		var leader leaderDocument
		if err := s.leaders.FindOne(ctx, bson.M{"_id": s.stream.Spider}).Decode(&leader); err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
			return err
		}
		// A worker keeps its share until it is reaped, since it may only be slow.
		workers, err := findAll[Worker](ctx, s.workers, bson.M{}, options.Find().SetSort(ascending("_id")).SetProjection(bson.M{"sessions": 0}))
		if err != nil {
			return err
		}
		for _, worker := range workers {
			fleet.HasLeader = fleet.HasLeader || worker.ID == leader.Worker
			if duty := worker.duty(s.stream.Spider); duty != nil && duty.Batch != 0 {
				if worker.ID == current.id && s.claimedIn.Load() == current {
					fleet.Rank = fleet.Size
				}
				fleet.Size++
			}
		}
		now := s.Now()
		pauses, err := findAll[pauseDocument](ctx, s.pauses, bson.M{"until": bson.M{"$gt": now}})
		for _, pause := range pauses {
			fleet.Pauses[pause.Host] = pause.Until.Sub(now)
		}
		return err
	})
	return fleet, err
}

type pauseDocument struct {
	Host  string    `bson:"_id"`
	Until time.Time `bson:"until"`
}

// Pause implements store.Shared.
func (s *Store) Pause(ctx context.Context, host string, wait time.Duration) error {
	return s.patiently(ctx, func() error {
		_, err := s.pauses.UpdateByID(ctx, host, bson.M{"$max": bson.M{"until": s.Now().Add(wait)}}, options.UpdateOne().SetUpsert(true))
		return err
	})
}
