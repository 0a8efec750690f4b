// Package mongotest cuts a client off from a real MongoDB server, as a kill would.
package mongotest

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/recrawl/recrawl/internal/testenv"
)

// victim is the application name of the clients that CutOff affects.
const victim = "victim"

// A Server is a replica set of one node that can be told to refuse commands.
type Server struct {
	address string
	admin   *mongo.Database
}

// Start starts a server that ends with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	node := testenv.MongoDB(t, "--replSet", "rs0", "--setParameter", "enableTestCommands=1")
	s := &Server{address: node.Address}
	s.admin = testenv.OpenMongo(t, s.URI("admin"))
	config := bson.M{"_id": "rs0", "members": bson.A{bson.M{"_id": 0, "host": node.Address}}}
	testenv.Check(t, s.admin.RunCommand(t.Context(), bson.M{"replSetInitiate": config}).Err())
	testenv.Primary(t, []*testenv.Server{node})
	return s
}

// URI returns the URI of a database.
func (s *Server) URI(database string) string {
	return "mongodb://" + s.address + "/" + database + "?directConnection=true"
}

// CutOff calls client with a URI of the database on which only so many writes succeed.
// All later ones fail, even those that clean up.
func (s *Server) CutOff(t testing.TB, database string, writes int, client func(uri string)) {
	t.Helper()
	s.failWrites(t, bson.M{"skip": writes})
	defer s.failWrites(t, "off")
	client(s.URI(database) + "&appName=" + victim)
}

func (s *Server) failWrites(t testing.TB, mode any) {
	const unknownError = 8 // a code that nothing retries
	writes := bson.A{"insert", "update", "delete", "findAndModify", "create", "createIndexes", "drop", "dropIndexes"}
	command := bson.D{
		{Key: "configureFailPoint", Value: "failCommand"},
		{Key: "mode", Value: mode},
		{Key: "data", Value: bson.M{"failCommands": writes, "errorCode": unknownError, "appName": victim}},
	}
	testenv.Check(t, s.admin.RunCommand(t.Context(), command).Err())
}
