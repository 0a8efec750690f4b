package mongo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch/store"
)

// A lease outlasts an election of MongoDB's, and a dead worker's work passes on
// within leaseTime and one renewal.
const (
	leaseTime     = 15 * time.Second
	renewInterval = 2 * time.Second
)

// A Worker is a process with a lease, as its document describes it.
type Worker struct {
	ID      string    `bson:"_id"`
	Host    string    `bson:"host"`
	PID     int       `bson:"pid"`
	Started time.Time `bson:"started"`
	Renewed time.Time `bson:"renewed"` // by the server's clock
	Duties  []Duty    `bson:"duties"`
	// Sessions are killed with the lease, since an open transaction would block
	// its spider for over a minute.
	Sessions []bson.Raw `bson:"sessions"`
}

func (w *Worker) String() string { return fmt.Sprintf("process %d on %s", w.PID, w.Host) }

// A Duty is what a worker does for one spider.
type Duty struct {
	Spider string `bson:"spider"`
	Rules  string `bson:"rules"`
	// Batch is the one that it is fetching pages for, or 0.
	Batch int  `bson:"batch"`
	Leads bool `bson:"-"`
}

func (w *Worker) duty(spider string) *Duty {
	if at := slices.IndexFunc(w.Duties, func(d Duty) bool { return d.Spider == spider }); at >= 0 {
		return &w.Duties[at]
	}
	return nil
}

// A lease is this worker's document, which no commit writes. It starts with the
// first write, so a process that only reads is no worker.
type lease struct {
	cluster *Cluster
	skew    atomic.Int64 // of the server's clock from ours
	current atomic.Pointer[term]

	// writing is held for a renewal, which may last as long as an outage.
	writing chan struct{}

	mu      sync.Mutex
	self    Worker
	stop    context.CancelFunc
	keeping sync.WaitGroup
}

// A term is one life of the lease. A worker that finds its lease expired starts
// another, under a new id, and holds nothing from the last.
type term struct {
	id  string
	ctx context.Context
	end context.CancelFunc
}

func (l *lease) init(c *Cluster) {
	host, _ := os.Hostname() // only to be shown
	l.writing = make(chan struct{}, 1)
	l.cluster, l.self = c, Worker{Host: host, PID: os.Getpid(), Started: time.Now()}
}

func (l *lease) setClock(server time.Time) { l.skew.Store(int64(time.Until(server))) }

// live is the filter of the workers whose lease has not expired.
func live(is bool) bson.M {
	comparison := map[bool]string{true: "$gte", false: "$lt"}[is]
	return bson.M{"$expr": bson.M{comparison: bson.A{"$renewed", bson.M{"$subtract": bson.A{"$$NOW", leaseTime.Milliseconds()}}}}}
}

// term returns the current term, starting the first if need be.
func (l *lease) term(ctx context.Context) (*term, error) {
	if current := l.current.Load(); current != nil {
		return current, nil
	}
	err := l.change(ctx, func(*Worker) {})
	return l.current.Load(), err
}

// change edits the document and renews it. An edit that fails to be written now
// goes with the next renewal.
func (l *lease) change(ctx context.Context, edit func(*Worker)) error {
	l.mu.Lock()
	edit(&l.self)
	if l.stop == nil {
		var keeping context.Context
		keeping, l.stop = context.WithCancel(context.Background())
		l.keeping.Go(func() { l.keep(keeping) })
	}
	l.mu.Unlock()
	select {
	case l.writing <- struct{}{}:
		defer func() { <-l.writing }()
		return l.cluster.patiently(ctx, func() error { return l.renew(ctx) })
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *lease) renew(ctx context.Context) error {
	current := l.current.Load()
	fresh := current == nil
	if fresh {
		current = &term{id: rand.Text()}
		current.ctx, current.end = context.WithCancel(context.Background())
	}
	l.mu.Lock()
	self := l.self
	self.ID, self.Duties, self.Sessions = current.id, slices.Clone(self.Duties), slices.Clone(self.Sessions)
	l.mu.Unlock()
	var written Worker
	err := l.cluster.workers.FindOneAndUpdate(ctx, bson.M{"_id": current.id},
		bson.A{bson.M{"$replaceWith": bson.M{"$mergeObjects": bson.A{bson.M{"$literal": self}, bson.M{"renewed": "$$NOW"}}}}},
		options.FindOneAndUpdate().SetUpsert(fresh).SetReturnDocument(options.After)).Decode(&written)
	if errors.Is(err, mongo.ErrNoDocuments) && !fresh {
		current.end()
		l.current.Store(nil)
		return l.renew(ctx)
	}
	if err == nil {
		l.current.Store(current)
		l.setClock(written.Renewed)
	}
	return err
}

func (l *lease) keep(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewInterval):
		}
		// What fails here fails for the work too, which reports it.
		if l.change(ctx, func(*Worker) {}) == nil {
			reaping, cancel := context.WithTimeout(ctx, leaseTime/3)
			_ = l.cluster.reap(reaping)
			cancel()
		}
	}
}

func (l *lease) end() {
	l.mu.Lock()
	stop := l.stop
	l.mu.Unlock()
	if stop == nil {
		return
	}
	stop()
	l.keeping.Wait()
	if current := l.current.Load(); current != nil {
		current.end()
		ctx, cancel := context.WithTimeout(context.Background(), renewInterval)
		defer cancel()
		_, _ = l.cluster.workers.DeleteOne(ctx, bson.M{"_id": current.id}) // or else it expires
	}
}

func findAll[T any](ctx context.Context, from *mongo.Collection, filter any, opts ...options.Lister[options.FindOptions]) (found []T, err error) {
	cursor, err := from.Find(ctx, filter, opts...)
	if err != nil {
		return nil, err
	}
	return found, cursor.All(ctx, &found)
}

// reap ends the expired leases, and frees the tasks of workers that have none.
func (c *Cluster) reap(ctx context.Context) error {
	expired, err := findAll[Worker](ctx, c.workers, live(false))
	for i := 0; i < len(expired) && err == nil; i++ {
		// An empty list would kill every session of this user.
		if sessions := expired[i].Sessions; len(sessions) > 0 {
			err = c.db.Client().Database("admin").RunCommand(ctx, bson.M{"killSessions": sessions}).Err()
		}
		if err == nil {
			_, err = c.workers.DeleteOne(ctx, bson.M{"_id": expired[i].ID, "renewed": expired[i].Renewed})
		}
	}
	for owner := ""; err == nil; {
		var task struct{ Owner string }
		err = c.claims.FindOne(ctx, bson.M{"owner": bson.M{"$gt": owner}},
			options.FindOne().SetHint(queueIndex).SetSort(ascending("owner")).SetProjection(bson.M{"_id": 0, "owner": 1})).Decode(&task)
		if owner = task.Owner; err != nil {
			break
		}
		if err = c.workers.FindOne(ctx, bson.M{"_id": owner}).Err(); errors.Is(err, mongo.ErrNoDocuments) {
			err = c.free(ctx, bson.M{"owner": owner})
		}
	}
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil
	}
	return err
}

type leaderDocument struct {
	Spider string `bson:"_id"`
	Worker string `bson:"worker"`
}

// Workers lists those that are alive, oldest first.
func (c *Cluster) Workers(ctx context.Context) (workers []Worker, err error) {
	var leaders []leaderDocument
	err = c.patiently(ctx, func() error {
		if leaders, err = findAll[leaderDocument](ctx, c.leaders, bson.M{}); err == nil {
			workers, err = findAll[Worker](ctx, c.workers, live(true), options.Find().SetSort(ascending("started", "_id")))
		}
		return err
	})
	for _, leader := range leaders {
		if at := slices.IndexFunc(workers, func(w Worker) bool { return w.ID == leader.Worker }); at >= 0 {
			if workers[at].duty(leader.Spider) == nil {
				workers[at].Duties = append(workers[at].Duties, Duty{Spider: leader.Spider})
			}
			workers[at].duty(leader.Spider).Leads = true
		}
	}
	return workers, err
}

// Lead implements store.Store.
func (s *Store) Lead(ctx context.Context) (context.Context, func(), error) {
	if !s.leading.TryLock() {
		return nil, nil, &store.LedError{Spider: s.stream.Spider, Leader: "this process"}
	}
	current, err := s.lease.term(ctx)
	if err == nil {
		err = s.patiently(ctx, func() error { return s.takeLead(ctx, current.id) })
	}
	if err != nil {
		s.leading.Unlock()
		return nil, nil, err
	}
	led, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(current.ctx, cancel)
	return led, func() {
		unwatch()
		cancel()
		s.resign(current)
		s.leading.Unlock()
	}, nil
}

func (s *Store) takeLead(ctx context.Context, id string) error {
	var leader leaderDocument
	err := s.leaders.FindOneAndUpdate(ctx, bson.M{"_id": s.stream.Spider}, bson.M{"$setOnInsert": bson.M{"worker": id}},
		options.FindOneAndUpdate().SetUpsert(true).SetReturnDocument(options.After)).Decode(&leader)
	if err != nil || leader.Worker == id {
		return err
	}
	// A leader stands until its lease has been reaped, which is how it learns of that.
	var worker Worker
	if err := s.workers.FindOne(ctx, bson.M{"_id": leader.Worker}).Decode(&worker); !errors.Is(err, mongo.ErrNoDocuments) {
		return cmp.Or(err, error(&store.LedError{Spider: s.stream.Spider, Leader: worker.String()}))
	}
	if _, err := s.leaders.DeleteOne(ctx, leader); err != nil {
		return err
	}
	return s.takeLead(ctx, id)
}

// resign gives up the lease itself if it cannot give up the lead: a leader that
// is alive and does nothing would hold its spider up for good.
func (s *Store) resign(held *term) {
	ctx, cancel := context.WithTimeout(context.Background(), renewInterval)
	defer cancel()
	if _, err := s.leaders.DeleteOne(ctx, leaderDocument{s.stream.Spider, held.id}); err != nil {
		held.end()
		s.lease.current.CompareAndSwap(held, nil)
	}
}
