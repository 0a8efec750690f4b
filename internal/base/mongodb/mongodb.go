// Package mongodb connects to MongoDB the same way wherever recrawl does.
package mongodb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/recrawl/recrawl/internal/base/secret"
)

// selectionTimeout is how long a call waits for a server. The driver's default is 30 s.
const selectionTimeout = 5 * time.Second

// IsURI reports whether an address is MongoDB's.
func IsURI(address string) bool {
	return strings.HasPrefix(address, "mongodb://") || strings.HasPrefix(address, "mongodb+srv://")
}

// Open returns the URI's database, or "recrawl". It does not contact the server.
// Writes are journaled on a majority, since a killed server loses all others.
// A call that waits long for that majority says so through zerolog.Ctx.
func Open(uri string) (*mongo.Database, error) {
	if !IsURI(uri) {
		return nil, fmt.Errorf("%q is not a MongoDB URI such as mongodb://host/database", secret.Address(uri))
	}
	settings := options.Client().SetServerSelectionTimeout(selectionTimeout).SetAppName("recrawl")
	escapedURI := secret.EscapePasswords(uri)
	settings.ApplyURI(escapedURI)
	watcher := &majorityWatcher{address: secret.Address(uri)}
	settings.SetMonitor(watcher.monitor())
	settings.SetWriteConcern(&writeconcern.WriteConcern{W: "majority", Journal: new(true)})
	client, err := mongo.Connect(settings)
	if err != nil {
		return nil, Explain(uri, err)
	}
	watcher.client = client
	beforeQuery, _, _ := strings.Cut(escapedURI, "?")
	_, afterScheme, _ := strings.Cut(beforeQuery, "://")
	_, escaped, _ := strings.Cut(afterScheme, "/")
	name, _ := url.PathUnescape(escaped) // the driver has accepted it
	return client.Database(cmp.Or(name, "recrawl")), nil
}

// Close disconnects without waiting long for a server that is down.
func Close(ctx context.Context, db *mongo.Database) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
	defer cancel()
	_ = db.Client().Disconnect(ctx) // every write has been acknowledged
}

// HasNoPrimary reports whether a call failed although a node of the replica set
// answers, as it does during an election.
func HasNoPrimary(err error) bool {
	selection, ok := errors.AsType[topology.ServerSelectionError](err)
	return ok && hasKind(selection.Desc.Servers, description.ServerKindRSSecondary)
}

func hasKind(servers []description.Server, kind description.ServerKind) bool {
	return slices.ContainsFunc(servers, func(server description.Server) bool { return server.Kind == kind })
}

// whyNoServer says why none of the servers that the driver knows could be selected.
func whyNoServer(servers []description.Server) error {
	failed := slices.IndexFunc(servers, func(server description.Server) bool { return server.LastError != nil })
	switch {
	case hasKind(servers, description.ServerKindRSSecondary):
		return errors.New("the replica set has no primary: it needs a majority of its nodes to elect one")
	case hasKind(servers, description.ServerKindRSGhost):
		return errors.New("its replica set has not been set up: run mongosh --eval 'rs.initiate()'")
	case len(servers) == 0:
		return errors.New("it is not a member of the replica set that replicaSet= names; correct that, or leave it out")
	case failed >= 0:
		return fmt.Errorf("cannot reach it: %w", servers[failed].LastError)
	default:
		return errors.New("no server can take the request")
	}
}

// Explain names the server and the cause of an error, without the password.
func Explain(uri string, err error) error {
	if selection, ok := errors.AsType[topology.ServerSelectionError](err); ok {
		err = whyNoServer(selection.Desc.Servers)
	}
	return secret.Explain("MongoDB", uri, err)
}
