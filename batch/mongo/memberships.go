package mongo

import (
	"context"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// A membership says that a worker has joined a spider's fleet, and with which rules.
type membership struct {
	Spider string `bson:"spider"`
	Rules  string `bson:"rules"`
}

// noMemberships is the projection of a worker's document without its one large field.
var noMemberships = bson.M{"memberships": 0}

// memberships are a field of the worker's document. A renewal sends them only if they have
// changed, since `serve` has one for every spider. The lease's mutex guards them.
type memberships struct {
	list    []membership
	changes int
	written membershipsVersion
}

// A membershipsVersion is one state of the list in the document of one term.
type membershipsVersion struct {
	term    string
	changes int
}

func (m *memberships) version(term string) membershipsVersion {
	return membershipsVersion{term, m.changes}
}

func (l *lease) join(ctx context.Context, member membership) error {
	return l.change(ctx, func(*Worker) {
		l.memberships.list = append(l.memberships.list, member)
		l.memberships.changes++
	})
}

// leave undoes one join.
func (l *lease) leave(ctx context.Context, member membership) error {
	return l.change(ctx, func(*Worker) {
		if at := slices.Index(l.memberships.list, member); at >= 0 {
			l.memberships.list = slices.Delete(l.memberships.list, at, at+1)
			l.memberships.changes++
		}
	})
}
