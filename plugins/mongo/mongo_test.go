package mongo

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin/plugintest"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestUpserts(t *testing.T) {
	uri := testenv.MongoDB(t).URI
	db := testenv.OpenMongo(t, uri)
	count := func(collection string, filter bson.M) int64 {
		count, err := db.Collection(collection).CountDocuments(t.Context(), filter)
		testenv.Check(t, err)
		return count
	}
	item := plugintest.Scraped("京东", "a", `{"_id":7,"id":9007199254740993,"price":12.50,"big":12345678901234567890.5,"offer":"$5 off","a.b":{"$oid":"x"}}`)
	gone := plugintest.Scraped("京东", "b", `{"id":2}`)
	made := plugintest.New(t, &Plugin{}, `{"uri": "`+uri+`"}`)
	made.Deliver(item, item, gone)
	gone.Kind = extensions.ItemRemoved
	made.Deliver(gone)
	big, _ := bson.ParseDecimal128("12345678901234567890.5")
	testenv.Equal(t, []int64{
		count("test", bson.M{}),
		count("test", bson.M{"_id_": 7, "id": int64(9007199254740993), "price": 12.5, "big": big, "offer": "$5 off", "_removed": false, "_scraped_at": bson.M{"$type": "date"}}),
		count("test", bson.M{"_key": "b", "id": 2, "_removed": true}),
	}, []int64{2, 1, 1})

	_, err := db.Collection("own").InsertOne(t.Context(), bson.M{"sku": "a", "note": "mine"})
	testenv.Check(t, err)
	own := plugintest.New(t, &Plugin{}, `{"uri": "`+uri+`", "collection": "own", "key": ["sku"]}`)
	own.Deliver(plugintest.Scraped("s", "a", `{"sku":"a","name":"x"}`), plugintest.Scraped("s", "b", `{"sku":{"ne":1},"name":"y"}`))
	testenv.Equal(t, []int64{count("own", bson.M{}), count("own", bson.M{"note": "mine", "name": "x"})}, []int64{2, 1})
	for marked, source := range []string{"its former source", "s"} {
		gone = plugintest.Scraped(source, "a", `{"sku":"a"}`)
		gone.Kind = extensions.ItemRemoved
		own.Deliver(gone)
		testenv.Equal(t, count("own", bson.M{"_removed": true}), int64(marked))
	}
}
