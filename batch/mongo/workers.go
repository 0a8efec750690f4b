package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/internal/base/duration"
)

// A Worker is a process with a lease, as its document describes it.
type Worker struct {
	ID      string    `bson:"_id"`
	Host    string    `bson:"host"`
	PID     int       `bson:"pid"`
	Started time.Time `bson:"started"`
	Renewed time.Time `bson:"renewed"` // by the server's clock
	// Format is the one that the worker's recrawl writes. A recrawl of format 1 leaves it out.
	Format int    `bson:"format"`
	Duties []Duty `bson:"duties"`
	// LockOnly marks a lease that only holds the upgrade lock. Workers does not list it.
	LockOnly bool `bson:"lock_only,omitempty"`
	// Sessions are killed with the lease, since an open transaction would block
	// its spider for over a minute.
	Sessions []bson.Raw `bson:"sessions"`
}

func (w *Worker) String() string { return fmt.Sprintf("process %d on %s", w.PID, w.Host) }

// A Duty is what a worker is doing for one spider. An idle spider gives none.
type Duty struct {
	Spider string `bson:"spider"`
	// Batch is the number of the batch that the worker is fetching pages for, or 0.
	Batch int  `bson:"batch"`
	Leads bool `bson:"-"`
}

// duty returns nil if the worker does nothing for the spider.
func (w *Worker) duty(spider string) *Duty {
	if at := slices.IndexFunc(w.Duties, func(d Duty) bool { return d.Spider == spider }); at >= 0 {
		return &w.Duties[at]
	}
	return nil
}

// markLeader notes that the worker leads a spider, which it may do without fetching pages for it.
func (w *Worker) markLeader(spider string) {
	if w.duty(spider) == nil {
		w.Duties = append(w.Duties, Duty{Spider: spider})
	}
	w.duty(spider).Leads = true
}

// These filters match workers by the state of their lease, on the server's clock.
var (
	oldestLiveRenewal = bson.M{"$subtract": bson.A{"$$NOW", leaseTime.Milliseconds()}}
	leaseIsLive       = bson.M{"$expr": bson.M{"$gte": bson.A{"$renewed", oldestLiveRenewal}}}
	leaseHasExpired   = bson.M{"$expr": bson.M{"$lt": bson.A{"$renewed", oldestLiveRenewal}}}
)

// Workers lists those that are alive, oldest first.
func (c *Cluster) Workers(ctx context.Context) (workers []Worker, err error) {
	var leaders []leaderDocument
	err = c.retry(ctx, func() error {
		leaders, err = findAll[leaderDocument](ctx, c.leaders, bson.M{})
		if err != nil {
			return err
		}
		oldestFirst := options.Find().SetSort(ascending("started", "_id")).SetProjection(noMemberships)
		workers, err = findAll[Worker](ctx, c.workers, leaseIsLive, oldestFirst)
		return err
	})
	workers = slices.DeleteFunc(workers, func(w Worker) bool { return w.LockOnly })
	for _, leader := range leaders {
		at := slices.IndexFunc(workers, func(w Worker) bool { return w.ID == leader.Worker })
		if at >= 0 {
			workers[at].markLeader(leader.Spider)
		}
	}
	return workers, err
}

// findRenewingWorker returns a running worker that matches a filter, or nil. A worker that
// was just killed still has a lease, so it waits until one of the matching leases is
// renewed or all have expired.
func (c *Cluster) findRenewingWorker(ctx context.Context, filter bson.M) (*Worker, error) {
	lastRenewed := map[string]time.Time{}
	for {
		var workers []Worker
		err := c.retry(ctx, func() (err error) {
			workers, err = findAll[Worker](ctx, c.workers, bson.M{"$and": bson.A{leaseIsLive, filter}}, options.Find().SetProjection(noMemberships))
			return err
		})
		if err != nil || len(workers) == 0 {
			return nil, err
		}
		for _, worker := range workers {
			if last, seen := lastRenewed[worker.ID]; seen && worker.Renewed.After(last) {
				return &worker, nil
			}
			lastRenewed[worker.ID] = worker.Renewed
		}
		if err := duration.Sleep(ctx, renewInterval/8); err != nil {
			return nil, err
		}
	}
}

// reap cleans up after workers that have died.
func (c *Cluster) reap(ctx context.Context) error {
	if err := c.deleteExpiredLeases(ctx); err != nil {
		return err
	}
	return c.unclaimOrphanedTasks(ctx)
}

func (c *Cluster) deleteExpiredLeases(ctx context.Context) error {
	expired, err := findAll[Worker](ctx, c.workers, leaseHasExpired)
	if err != nil {
		return err
	}
	admin := c.db.Client().Database("admin")
	for _, worker := range expired {
		// An empty list would kill every session of this user.
		if len(worker.Sessions) > 0 {
			if err := admin.RunCommand(ctx, bson.M{"killSessions": worker.Sessions}).Err(); err != nil {
				return err
			}
		}
		// The filter spares a lease that has been renewed in the meantime.
		if _, err := c.workers.DeleteOne(ctx, bson.M{"_id": worker.ID, "renewed": worker.Renewed}); err != nil {
			return err
		}
	}
	return nil
}

// unclaimOrphanedTasks frees the tasks whose owner has no lease. It seeks from owner to
// owner in the index, however many tasks each has.
func (c *Cluster) unclaimOrphanedTasks(ctx context.Context) error {
	first := options.FindOne().SetHint(queueIndex).SetSort(ascending("owner")).SetProjection(bson.M{"_id": 0, "owner": 1})
	owner := noOwner
	for {
		var task struct{ Owner string }
		err := c.claims.FindOne(ctx, bson.M{"owner": bson.M{"$gt": owner}}, first).Decode(&task)
		if errors.Is(err, mongo.ErrNoDocuments) {
			return nil
		}
		if err != nil {
			return err
		}
		owner = task.Owner
		err = c.workers.FindOne(ctx, bson.M{"_id": owner}).Err()
		if errors.Is(err, mongo.ErrNoDocuments) {
			err = c.unclaim(ctx, bson.M{"owner": owner})
		}
		if err != nil {
			return err
		}
	}
}
