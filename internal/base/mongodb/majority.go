package mongodb

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/event"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/internal/base/duration"
)

const (
	// slowCommand is how long a command, and then replication, may take before the user is told.
	slowCommand = 1500 * time.Millisecond
	// warningInterval is the least time between two warnings of one client.
	warningInterval = 30 * time.Second
)

// A majorityWatcher logs a warning while commands wait for a majority of the replica set. With
// an arbiter, a primary stays in office without its secondary, and such a wait has no end.
type majorityWatcher struct {
	address string
	client  *mongo.Client
	// running has a function that stops the watch of each running command, by its request id.
	running sync.Map

	mu       sync.Mutex
	warnedAt time.Time
}

func (w *majorityWatcher) monitor() *event.CommandMonitor {
	return &event.CommandMonitor{
		Started:   w.started,
		Succeeded: func(_ context.Context, e *event.CommandSucceededEvent) { w.finished(e.RequestID) },
		Failed:    func(_ context.Context, e *event.CommandFailedEvent) { w.finished(e.RequestID) },
	}
}

func (w *majorityWatcher) started(ctx context.Context, e *event.CommandStartedEvent) {
	log := zerolog.Ctx(ctx)
	if e.CommandName == "hello" || log.GetLevel() == zerolog.Disabled {
		return
	}
	// The command's own context may hold a session, which only one call may use at a time.
	running, cancel := context.WithCancel(context.Background())
	timer := time.AfterFunc(slowCommand, func() { w.watch(running, log) })
	w.running.Store(e.RequestID, func() {
		timer.Stop()
		cancel()
	})
}

func (w *majorityWatcher) finished(requestID int64) {
	stop, watched := w.running.LoadAndDelete(requestID)
	if watched {
		stop.(func())()
	}
}

// watch warns whenever a write has not reached a majority within slowCommand, until ctx ends.
func (w *majorityWatcher) watch(ctx context.Context, log *zerolog.Logger) {
	var lastWrite bson.Timestamp
	for {
		var set replicaSet
		err := w.client.Database("admin").RunCommand(ctx, bson.M{"hello": 1}).Decode(&set)
		if err != nil {
			return // The command itself reports a server that fails.
		}
		if set.LastWrite.Majority.Time.Before(lastWrite) {
			w.warn(log, &set)
		}
		lastWrite = set.LastWrite.Own.Time
		if err := duration.Sleep(ctx, slowCommand); err != nil {
			return
		}
	}
}

func (w *majorityWatcher) warn(log *zerolog.Logger, set *replicaSet) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.warnedAt) < warningInterval {
		return
	}
	w.warnedAt = time.Now()
	secondaries := slices.DeleteFunc(slices.Concat(set.Hosts, set.Passives), func(host string) bool { return host == set.Primary })
	message := fmt.Sprintf("waiting for MongoDB at %s to copy writes to a majority of its replica set: "+
		"a secondary is down or behind; check %s", w.address, strings.Join(secondaries, ", "))
	if len(set.Arbiters) > 0 {
		message += ". An arbiter holds no data, so it cannot stand in for a secondary"
	}
	log.Warn().Msg(message)
}

// A replicaSet is what the primary's answer to hello says of its set.
type replicaSet struct {
	Primary   string   `bson:"primary"`
	Hosts     []string `bson:"hosts"`
	Passives  []string `bson:"passives"`
	Arbiters  []string `bson:"arbiters"`
	LastWrite struct {
		Own      opTime `bson:"opTime"`
		Majority opTime `bson:"majorityOpTime"`
	} `bson:"lastWrite"`
}

type opTime struct {
	Time bson.Timestamp `bson:"ts"`
}
