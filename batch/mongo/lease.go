package mongo

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/internal/base/duration"
)

// A lease lasts longer than MongoDB takes to elect a primary. A dead worker's tasks pass
// to others within leaseTime plus one renewInterval.
const (
	leaseTime     = 15 * time.Second
	renewInterval = 2 * time.Second
)

// A lease keeps this worker's document in recrawl_workers up to date. No transaction
// writes that document. The lease starts with the first write to the store, so a process
// that only reads is not a worker.
type lease struct {
	cluster *Cluster
	skew    atomic.Int64 // how far the server's clock is ahead of ours
	current atomic.Pointer[term]

	// writing is held for a renewal, which may last as long as an outage.
	writing chan struct{}

	mu          sync.Mutex // guards all below but heartbeats
	self        Worker
	memberships memberships
	// edits counts the changes to the document, and editsWritten those that the server has.
	edits, editsWritten int
	stopHeartbeat       context.CancelFunc
	heartbeats          sync.WaitGroup
}

// A term is the time from taking the lease to losing it. A worker that finds its lease
// deleted starts a new term under a new id, and holds nothing from the last.
type term struct {
	id  string
	ctx context.Context // ends with the term
	end context.CancelFunc
}

// bind returns a context that also ends when the term does.
func (t *term) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	bound, cancel := context.WithCancel(ctx)
	stopWatching := context.AfterFunc(t.ctx, cancel)
	return bound, func() {
		stopWatching()
		cancel()
	}
}

func newLease(c *Cluster) *lease {
	host, _ := os.Hostname() // only to be shown
	return &lease{
		cluster: c,
		writing: make(chan struct{}, 1),
		self:    Worker{Host: host, PID: os.Getpid(), Started: time.Now(), Format: c.migrations.Format()},
	}
}

func (l *lease) setClock(server time.Time) { l.skew.Store(int64(time.Until(server))) }

// now is the server's clock, as near as this worker knows it.
func (l *lease) now() time.Time { return time.Now().Add(time.Duration(l.skew.Load())) }

// term returns the current term, and starts one if there is none.
func (l *lease) term(ctx context.Context) (*term, error) {
	if current := l.current.Load(); current != nil {
		return current, nil
	}
	err := l.renew(ctx)
	return l.current.Load(), err
}

// edit changes the worker's document in memory. The next renewal writes it.
// It returns the number of the edit.
func (l *lease) edit(edit func(*Worker)) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit(&l.self)
	l.edits++
	return l.edits
}

// change edits the worker's document and writes it now. Edits that wait together share one
// write. If that fails, the edit goes with the next renewal.
func (l *lease) change(ctx context.Context, edit func(*Worker)) error {
	number := l.edit(edit)
	return l.renewUnless(ctx, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.editsWritten >= number && l.current.Load() != nil
	})
}

// renew writes the worker's document now, and from then on every renewInterval.
func (l *lease) renew(ctx context.Context) error {
	return l.renewUnless(ctx, func() bool { return false })
}

// renewUnless asks isWritten once no other write is under way.
func (l *lease) renewUnless(ctx context.Context, isWritten func() bool) error {
	l.startHeartbeat()
	select {
	case l.writing <- struct{}{}:
		defer func() { <-l.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if isWritten() {
		return nil
	}
	return l.cluster.retry(ctx, func() error { return l.extendOrStartTerm(ctx) })
}

func (l *lease) extendOrStartTerm(ctx context.Context) error {
	if current := l.current.Load(); current != nil {
		err := l.write(ctx, current.id, options.FindOneAndUpdate())
		if !errors.Is(err, mongo.ErrNoDocuments) {
			return err
		}
		// The lease expired, and was reaped.
		current.end()
		l.current.Store(nil)
	}

	// A newer recrawl may have migrated the store while this one had no lease.
	if _, err := l.cluster.readFormat(ctx); err != nil {
		return err
	}
	next := &term{id: rand.Text()}
	if err := l.write(ctx, next.id, options.FindOneAndUpdate().SetUpsert(true)); err != nil {
		return err
	}
	next.ctx, next.end = context.WithCancel(context.Background())
	l.current.Store(next)
	return nil
}

// write updates the worker's document, and stamps it with the server's time.
func (l *lease) write(ctx context.Context, id string, how *options.FindOneAndUpdateOptionsBuilder) error {
	l.mu.Lock()
	self := l.self
	self.Duties = slices.Clone(self.Duties)
	self.Sessions = slices.Clone(self.Sessions)
	edits := l.edits
	version := l.memberships.version(id)
	fields := bson.M{"renewed": "$$NOW"}
	if version != l.memberships.written {
		fields["memberships"] = bson.M{"$literal": append([]membership{}, l.memberships.list...)}
	}
	l.mu.Unlock()
	self.ID = id

	stamped := bson.M{"$mergeObjects": bson.A{"$$ROOT", bson.M{"$literal": self}, fields}}
	how.SetReturnDocument(options.After).SetProjection(bson.M{"renewed": 1})
	var written Worker
	err := l.cluster.workers.FindOneAndUpdate(ctx, bson.M{"_id": id}, bson.A{bson.M{"$replaceWith": stamped}}, how).Decode(&written)
	if err != nil {
		return err
	}
	l.setClock(written.Renewed)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.editsWritten = edits
	l.memberships.written = version
	return nil
}

// startHeartbeat does nothing after its first call.
func (l *lease) startHeartbeat() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopHeartbeat != nil {
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	l.stopHeartbeat = stop
	l.heartbeats.Go(func() { l.heartbeat(ctx) })
}

// heartbeat renews the lease and reaps dead workers, until ctx ends. It drops errors,
// since whatever fails here also fails for the crawl, which reports it.
func (l *lease) heartbeat(ctx context.Context) {
	for {
		if err := duration.Sleep(ctx, renewInterval); err != nil {
			return
		}
		if err := l.renew(ctx); err != nil {
			continue
		}
		reaping, cancel := context.WithTimeout(ctx, leaseTime/3)
		_ = l.cluster.reap(reaping)
		cancel()
	}
}

// end stops renewing the lease, and deletes it.
func (l *lease) end() {
	l.mu.Lock()
	stop := l.stopHeartbeat
	l.mu.Unlock()
	if stop == nil {
		return
	}
	stop()
	l.heartbeats.Wait()
	current := l.current.Load()
	if current == nil {
		return
	}
	current.end()
	ctx, cancel := context.WithTimeout(context.Background(), renewInterval)
	defer cancel()
	_, _ = l.cluster.workers.DeleteOne(ctx, bson.M{"_id": current.id}) // if this fails, the lease expires
}
