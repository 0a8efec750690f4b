package mongo

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch/store"
)

// noOwner is the owner of a queued task that nobody has claimed.
const noOwner = ""

// rankOf turns a priority into a number that sorts higher priorities first.
func rankOf(priority int) int64 { return ^int64(priority) }

// priorityOf undoes rankOf.
func priorityOf(rank int64) int { return int(^rank) }

// Claim implements store.Store.
func (s *Store) Claim(ctx context.Context, number int, host string, minPriority, limit int) ([]store.TaskRow, error) {
	owner, err := s.owner(ctx)
	if err != nil {
		return nil, err
	}
	prefix := s.batchPrefix(number)
	var tasks []store.TaskRow
	size := 0
	// Under contention a round often wins nothing while tasks remain.
	for len(tasks) < limit && size < store.ScanBytes {
		wanted, err := s.findUnclaimed(ctx, prefix, host, minPriority, limit-len(tasks))
		if err != nil || len(wanted) == 0 {
			return tasks, err
		}
		won, err := s.tryClaim(ctx, prefix, owner, wanted)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, won...)
		for _, task := range won {
			size += len(task.Data)
		}
	}
	return tasks, nil
}

// owner returns the id that this store claims under. It returns store.ErrLost if the
// lease has expired since the last Release.
func (s *Store) owner(ctx context.Context) (string, error) {
	current, err := s.term(ctx)
	if err != nil {
		return "", err
	}
	s.claimTerm.CompareAndSwap(nil, current)
	if s.claimTerm.Load() != current {
		return "", store.ErrLost
	}
	return current.id, nil
}

// findUnclaimed lists the first tasks of a host's queue that have no owner.
func (s *Store) findUnclaimed(ctx context.Context, prefix, host string, minPriority, limit int) (tasks []store.TaskRow, err error) {
	filter := bson.M{"owner": noOwner, "lane": prefix + host, "rank": bson.M{"$lte": rankOf(minPriority)}}
	parse := func(document bson.Raw) (store.TaskRow, int) {
		task := parseTask(document, prefix)
		task.Host = host
		task.Priority = priorityOf(document.Lookup("rank").Int64())
		task.Ticket = document.Lookup("ticket").Int64()
		return task, len(task.Data)
	}
	err = s.retry(ctx, func() error {
		find := options.Find().SetHint(queueIndex).SetSort(ascending("rank", "ticket"))
		tasks, err = scan(ctx, s.claims, filter, find, limit, parse)
		return err
	})
	return tasks, err
}

// tryClaim sets the owner of those wanted tasks that still have none, and returns them.
func (s *Store) tryClaim(ctx context.Context, prefix, owner string, wanted []store.TaskRow) (won []store.TaskRow, err error) {
	ids := bson.M{"$in": taskIDs(prefix, wanted)}
	setOwner := bson.M{"$set": bson.M{"owner": owner}}
	err = s.retry(ctx, func() error {
		result, err := s.claims.UpdateMany(ctx, bson.M{"_id": ids, "owner": noOwner}, setOwner, options.UpdateMany().SetHint(idIndex))
		if err != nil {
			return err
		}
		if int(result.ModifiedCount) == len(wanted) {
			won = wanted
			return nil
		}
		// Other workers got some, so read back which ones this worker has.
		owned := map[string]bool{}
		find := options.Find().SetHint(idIndex).SetProjection(onlyID)
		err = each(ctx, s.claims, bson.M{"_id": ids, "owner": owner}, find, func(document bson.Raw) bool {
			owned[idOf(document, "")] = true
			return true
		})
		won = slices.DeleteFunc(slices.Clone(wanted), func(task store.TaskRow) bool { return !owned[taskID(prefix, task.ID)] })
		return err
	})
	return won, err
}

// unclaim takes the owner off the tasks that match.
func (c *Cluster) unclaim(ctx context.Context, filter bson.M) error {
	_, err := c.tasks.UpdateMany(ctx, filter, bson.M{"$set": bson.M{"owner": noOwner}})
	return err
}

// Release implements store.Store.
func (s *Store) Release(ctx context.Context) error {
	if held := s.claimTerm.Load(); held != nil {
		filter := bson.M{"owner": held.id, "lane": within(s.spiderPrefix(), "")}
		if err := s.retry(ctx, func() error { return s.unclaim(ctx, filter) }); err != nil {
			return err
		}
	}
	current, err := s.term(ctx)
	s.claimTerm.Store(current)
	return err
}

// GiveBack implements store.Shared.
func (s *Store) GiveBack(ctx context.Context, number int, tasks []store.TaskRow) error {
	owner, err := s.owner(ctx)
	if err != nil {
		return err
	}
	filter := bson.M{"_id": bson.M{"$in": taskIDs(s.batchPrefix(number), tasks)}, "owner": owner}
	return s.retry(ctx, func() error { return s.unclaim(ctx, filter) })
}
