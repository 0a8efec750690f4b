package mongo

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch/store"
)

// commitSlack is how far back a watcher looks, since an announcement gets its time before it is committed.
const commitSlack = leaseTime

func indexAnnouncements(ctx context.Context, c *Cluster) error {
	_, err := c.spiders.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: ascending("announced"), Options: options.Index().SetSparse(true)})
	return err
}

// Announce implements store.Announcer.
func (t *tx) Announce() error {
	stamp := bson.A{bson.M{"$set": bson.M{"announced": "$$NOW", "announced_turn": "$turn", "announced_as": bson.M{"$literal": t.name}}}}
	_, err := t.spiders.UpdateByID(t.ctx, t.stream.Spider, stamp)
	return err
}

// An announcement is a part of a spider's document.
type announcement struct {
	// Spider is not the _id, since that stays the first name of a renamed spider.
	Spider string `bson:"announced_as"`
	Turn   int64  `bson:"announced_turn"`
}

type watcher struct {
	cluster *Cluster
	// lookedAt is the server's time at the start of the last look, and known is what that found.
	lookedAt time.Time
	known    map[announcement]bool
}

// Watch returns a watcher of all the spiders in the database.
func (c *Cluster) Watch() store.Watcher { return &watcher{cluster: c, lookedAt: c.lease.now()} }

// Changes implements store.Watcher.
func (w *watcher) Changes(ctx context.Context) (changes store.Changes, err error) {
	now := w.cluster.lease.now()
	recent := bson.M{"announced": bson.M{"$gte": w.lookedAt.Add(-commitSlack)}}
	var found []announcement
	err = w.cluster.retry(ctx, func() error {
		fields := bson.M{"announced_turn": 1, "announced_as": 1}
		found, err = findAll[announcement](ctx, w.cluster.spiders, recent, options.Find().SetProjection(fields))
		return err
	})
	if err != nil {
		return changes, err
	}
	known := make(map[announcement]bool, len(found))
	for _, a := range found {
		known[a] = true
		if !w.known[a] {
			changes.Spiders = append(changes.Spiders, a.Spider)
		}
	}
	w.known = known
	w.lookedAt = now
	return changes, nil
}
