package testenv

import (
	"context"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/internal/base/mongodb"
)

// MongoDB starts a standalone mongod, with any further options.
func MongoDB(t testing.TB, options ...string) *Server {
	t.Helper()
	program := Program(t, "mongod", "micromamba create -p ~/mongodb -c conda-forge mongodb, and put its bin on PATH")
	s, port := newServer(t)
	s.URI = "mongodb://" + s.Address + "/test"
	s.run(append([]string{
		program, "--dbpath", s.dir, "--bind_ip", "127.0.0.1", "--port", port, "--nounixsocket", "--wiredTigerCacheSizeGB", "1",
		"--setParameter", "diagnosticDataCollectionEnabled=false",
	}, options...)...)
	return s
}

// OpenMongo connects until the test ends.
func OpenMongo(t testing.TB, uri string) *mongo.Database {
	t.Helper()
	db, err := mongodb.Open(uri)
	Check(t, err)
	t.Cleanup(func() { mongodb.Close(context.Background(), db) })
	return db
}

// ReplicaSet starts a replica set, and returns its nodes and the URI of a database.
func ReplicaSet(t testing.TB, size int, database string) (nodes []*Server, uri string) {
	t.Helper()
	var members bson.A
	var addresses []string
	for i := range size {
		node := MongoDB(t, "--replSet", "rs0")
		nodes = append(nodes, node)
		members = append(members, bson.M{"_id": i, "host": node.Address})
		addresses = append(addresses, node.Address)
	}
	initiate := bson.M{"replSetInitiate": bson.M{"_id": "rs0", "members": members}}
	Check(t, nodes[0].admin().RunCommand(t.Context(), initiate).Err())
	Primary(t, nodes)
	return nodes, "mongodb://" + strings.Join(addresses, ",") + "/" + database + "?replicaSet=rs0"
}

func (s *Server) admin() *mongo.Database {
	return OpenMongo(s.t, "mongodb://"+s.Address+"/admin?directConnection=true")
}

// Primary waits for one of the running nodes to take writes.
func Primary(t testing.TB, nodes []*Server) (primary *Server) {
	t.Helper()
	admins := map[*Server]*mongo.Database{}
	for _, node := range nodes {
		if node.process != nil {
			admins[node] = node.admin()
		}
	}
	Await(t, "a primary", func() bool {
		for node, admin := range admins {
			var hello struct {
				IsWritablePrimary bool `bson:"isWritablePrimary"`
			}
			err := admin.RunCommand(t.Context(), bson.M{"hello": 1}).Decode(&hello)
			if err == nil && hello.IsWritablePrimary {
				primary = node
			}
		}
		return primary != nil
	})
	return primary
}
