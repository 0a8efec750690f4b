package mongo

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/plugintest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// items returns items whose keys count from 1.
func items(fields ...string) (signals []extensions.Signal) {
	for i, object := range fields {
		signals = append(signals, plugintest.Scraped("s", fmt.Sprint(i+1), spider.Fields(object)))
	}
	return signals
}

// keys returns the sorted _key of each document that a filter picks.
func keys(t *testing.T, collection *mongo.Collection, filter bson.M) (keys []string) {
	t.Helper()
	cursor, err := collection.Find(t.Context(), filter)
	testenv.Check(t, err)
	for cursor.Next(t.Context()) {
		keys = append(keys, cursor.Current.Lookup("_key").StringValue())
	}
	slices.Sort(keys)
	return keys
}

var live = bson.M{"_removed": false}

func TestPublications(t *testing.T) {
	t.Parallel()
	uri := testenv.MongoDB(t).URI
	db := testenv.OpenMongo(t, uri)
	start := func(t *testing.T, collection, settings string) *plugintest.Harness {
		return plugintest.New(t, &Plugin{}, fmt.Sprintf(`{"uri": %q, "collection": %q %s}`, uri, collection, settings))
	}

	t.Run("fields that are gone are dropped, and only the spider's other documents are marked", func(t *testing.T) {
		shared := db.Collection("shared")
		theirs := start(t, "shared", "")
		theirs.Stream.Spider = "other"
		theirs.Publish(plugintest.Scraped("s", "theirs", `{}`))
		start(t, "shared", "").Publish(items(`{"a":1,"b.c":2,"$d":3,"e\u0000":4}`, `{"a":2}`)...)
		_, err := shared.UpdateMany(t.Context(), bson.M{}, bson.M{"$set": bson.M{"note": "mine"}})
		testenv.Check(t, err)
		sink := start(t, "shared", `, "columns": ["_key", "_spider", "_removed"]`)
		testenv.Equal(t, sink.Publish(items(`{"z":1.5e400}`)...), nil)
		testenv.Equal(t, keys(t, shared, live), []string{"1", "theirs"})
		stored, err := shared.FindOne(t.Context(), bson.M{"_key": "1"}).Raw()
		testenv.Check(t, err)
		fields, err := stored.Elements()
		testenv.Check(t, err)
		testenv.Equal(t, len(fields), 12)
		testenv.Contains(t, stored, `"mine"`, "1.5E+400")

		testenv.Equal(t, sink.Subscription().Mirrored.IsZero(), false)
		_, err = shared.DeleteOne(t.Context(), bson.M{"_key": "1"})
		testenv.Check(t, err)
		testenv.Equal(t, sink.Subscription().Mirrored.IsZero(), true)
	})

	t.Run("a blind collation or a unique index changes no other document", func(t *testing.T) {
		blind := options.CreateCollection().SetCollation(&options.Collation{Locale: "en", Strength: 1})
		testenv.Check(t, db.CreateCollection(t.Context(), "blind", blind))
		unique := mongo.IndexModel{Keys: bson.M{"name": 1}, Options: options.Index().SetUnique(true)}
		_, err := db.Collection("blind").Indexes().CreateOne(t.Context(), unique)
		testenv.Check(t, err)
		sink := start(t, "blind", `, "key": ["sku"]`)
		all := items(`{"sku":["aB1"],"name":0}`, `{"sku":"aB1","name":1}`, `{"sku":"Áb1","name":2}`, `{"sku":"c","name":2}`,
			`{"sku":12345678901234567890,"name":3}`, `{"sku":12345678901234567891,"name":4}`, `{"sku":1.50,"name":5}`)
		for range 2 {
			rejections := sink.Publish(all...)
			testenv.Equal(t, len(rejections), 1)
			testenv.Contains(t, rejections, "s 4:", "duplicate key")
			testenv.Equal(t, keys(t, db.Collection("blind"), live), []string{"1", "2", "3", "5", "6", "7"})
		}
		sink.Publish(all[2], all[5])
		testenv.Equal(t, keys(t, db.Collection("blind"), live), []string{"3", "6"})
	})

	t.Run("a document that is too large or too deep is rejected alone", func(t *testing.T) {
		nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
		rejections := start(t, "limits", "").Publish(items(`{"a":"`+strings.Repeat("x", 17<<20)+`"}`, nested(300), nested(maxDepth), `{"a":"x\u0000y"}`)...)
		testenv.Contains(t, rejections, "s 1: it is larger", "s 2: it is nested")
		testenv.Equal(t, keys(t, db.Collection("limits"), live), []string{"3", "4"})
		testenv.Equal(t, keys(t, db.Collection("limits"), bson.M{"a": "x\x00y"}), []string{"4"})
	})
}

func TestAUserWhoMayOnlyWriteDocuments(t *testing.T) {
	t.Parallel()
	server := testenv.MongoDB(t, "--auth")
	createAdmin := bson.D{{Key: "createUser", Value: "admin"}, {Key: "pwd", Value: "secret"}, {Key: "roles", Value: bson.A{"root"}}}
	testenv.Check(t, testenv.OpenMongo(t, "mongodb://"+server.Address+"/admin").RunCommand(t.Context(), createAdmin).Err())
	db := testenv.OpenMongo(t, "mongodb://admin:secret@"+server.Address+"/shop?authSource=admin")
	privilege := bson.M{"resource": bson.M{"db": "shop", "collection": "test"}, "actions": bson.A{"find", "insert", "update"}}
	for _, command := range []bson.D{
		{{Key: "createRole", Value: "writer"}, {Key: "privileges", Value: bson.A{privilege}}, {Key: "roles", Value: bson.A{}}},
		{{Key: "createUser", Value: "writer"}, {Key: "pwd", Value: "secret"}, {Key: "roles", Value: bson.A{"writer"}}},
	} {
		testenv.Check(t, db.RunCommand(t.Context(), command).Err())
	}
	sink := plugintest.New(t, &Plugin{}, `{"uri": "mongodb://writer:secret@`+server.Address+`/shop", "key": ["sku"]}`)
	sink.Publish(items(`{"sku":"a"}`, `{"sku":"b"}`)...)
	sink.Publish(items(`{"sku":"a"}`)...)
	testenv.Equal(t, keys(t, db.Collection("test"), live), []string{"1"})
	testenv.Equal(t, sink.Subscription().Mirrored.IsZero(), true)
}
