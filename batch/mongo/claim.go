package mongo

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch/store"
)

// A queued task has an owner, which is "" while it is free.
const free = ""

// rank sorts higher priorities first, and is its own inverse.
func rank(priority int) int64 { return ^int64(priority) }

// Claim implements store.Store.
func (s *Store) Claim(ctx context.Context, number int, host string, minPriority, limit int) (tasks []store.TaskRow, err error) {
	owner, err := s.owner(ctx)
	if err != nil {
		return nil, err
	}
	prefix := s.prefix(number)
	ready := bson.M{"owner": free, "lane": prefix + host, "rank": bson.M{"$lte": rank(minPriority)}}
	// Under contention a round often wins nothing while tasks remain.
	for size := 0; len(tasks) < limit && size < store.ScanBytes; {
		var wanted []store.TaskRow
		err := s.patiently(ctx, func() (err error) {
			find := options.Find().SetHint(queueIndex).SetSort(ascending("rank", "ticket"))
			wanted, err = scan(ctx, s.claims, ready, find, limit-len(tasks), func(document bson.Raw) (store.TaskRow, int) {
				task := parseTask(document, prefix)
				task.Host, task.Priority, task.Ticket = host, int(^document.Lookup("rank").Int64()), document.Lookup("ticket").Int64()
				return task, len(task.Data)
			})
			return err
		})
		if err != nil || len(wanted) == 0 {
			return tasks, err
		}
		won, err := s.take(ctx, prefix, owner, wanted)
		if err != nil {
			return nil, err
		}
		for _, task := range won {
			tasks, size = append(tasks, task), size+len(task.Data)
		}
	}
	return tasks, nil
}

// owner returns the id that this store's claims are under.
func (s *Store) owner(ctx context.Context) (string, error) {
	current, err := s.lease.term(ctx)
	if err != nil {
		return "", err
	}
	if s.claimedIn.CompareAndSwap(nil, current); s.claimedIn.Load() != current {
		return "", store.ErrLost
	}
	return current.id, nil
}

func (s *Store) take(ctx context.Context, prefix, owner string, wanted []store.TaskRow) (won []store.TaskRow, err error) {
	ids := bson.M{"$in": taskIDs(prefix, wanted)}
	err = s.patiently(ctx, func() error {
		result, err := s.claims.UpdateMany(ctx, bson.M{"_id": ids, "owner": free}, bson.M{"$set": bson.M{"owner": owner}}, options.UpdateMany().SetHint(idIndex))
		if won = wanted; err != nil || int(result.ModifiedCount) == len(wanted) {
			return err
		}
		own, err := findAll[struct {
			ID string `bson:"_id"`
		}](ctx, s.claims, bson.M{"_id": ids, "owner": owner}, options.Find().SetHint(idIndex).SetProjection(onlyID))
		isOwn := map[string]bool{}
		for _, task := range own {
			isOwn[task.ID] = true
		}
		won = slices.DeleteFunc(slices.Clone(wanted), func(task store.TaskRow) bool { return !isOwn[taskID(prefix, task.ID)] })
		return err
	})
	return won, err
}

func (c *Cluster) free(ctx context.Context, filter bson.M) error {
	_, err := c.tasks.UpdateMany(ctx, filter, bson.M{"$set": bson.M{"owner": free}})
	return err
}

// Release implements store.Store.
func (s *Store) Release(ctx context.Context) error {
	if held := s.claimedIn.Load(); held != nil {
		err := s.patiently(ctx, func() error { return s.free(ctx, bson.M{"owner": held.id, "lane": within(s.stream.Spider+"/", "")}) })
		if err != nil {
			return err
		}
	}
	current, err := s.lease.term(ctx)
	s.claimedIn.Store(current)
	return err
}

// GiveBack implements store.Shared.
func (s *Store) GiveBack(ctx context.Context, number int, tasks []store.TaskRow) error {
	owner, err := s.owner(ctx)
	if err != nil {
		return err
	}
	return s.patiently(ctx, func() error {
		return s.free(ctx, bson.M{"_id": bson.M{"$in": taskIDs(s.prefix(number), tasks)}, "owner": owner})
	})
}
