package mongo

import (
	"context"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// A sessionPool lends sessions to the stores of a Cluster, so that the lease lists only as
// many as there have been transactions at once. They are killed if this worker dies.
type sessionPool struct {
	cluster *Cluster

	mu   sync.Mutex
	free []*mongo.Session
}

func (p *sessionPool) take(ctx context.Context) (*mongo.Session, error) {
	if session := p.takeFree(); session != nil {
		return session, nil
	}
	session, err := p.cluster.db.Client().StartSession()
	if err != nil {
		return nil, err
	}
	err = p.cluster.lease.change(ctx, func(w *Worker) { w.Sessions = append(w.Sessions, session.ID()) })
	if err != nil {
		p.end(session)
		return nil, err
	}
	return session, nil
}

// takeFree returns nil if no session is free.
func (p *sessionPool) takeFree() *mongo.Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) == 0 {
		return nil
	}
	last := len(p.free) - 1
	session := p.free[last]
	p.free = p.free[:last]
	return session
}

// giveBack takes a session that has no open transaction.
func (p *sessionPool) giveBack(session *mongo.Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.free = append(p.free, session)
}

// end ends a session that was taken.
func (p *sessionPool) end(session *mongo.Session) {
	p.cluster.lease.edit(func(w *Worker) {
		w.Sessions = slices.DeleteFunc(w.Sessions, func(id bson.Raw) bool { return slices.Equal(id, session.ID()) })
	})
	session.EndSession(context.Background())
}

func (p *sessionPool) close() {
	for session := p.takeFree(); session != nil; session = p.takeFree() {
		p.end(session)
	}
}
