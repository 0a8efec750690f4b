package source

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

func compileMongo(table *strict.Table) reader {
	uri, collection := table.Require("uri").Text(""), table.Require("collection").Text("")
	if uri != "" && !mongodb.IsURI(uri) {
		table.Get("uri").Errorf("%q is not like mongodb://host/database", secret.Address(uri))
	}
	document := func(key string) bson.D {
		value, parsed := table.Get(key), bson.D{}
		if value.IsText() {
			value.Check(bson.UnmarshalExtJSON([]byte(value.Text("")), false, &parsed))
		} else if value.Exists() {
			value.Check(bson.UnmarshalExtJSON(value.JSON(), false, &parsed))
		}
		return parsed
	}
	filter, find := document("filter"), options.Find().SetProjection(document("projection"))

	return func(ctx context.Context, to *sink) error {
		db, err := mongodb.Open(uri)
		if err != nil {
			return err
		}
		defer mongodb.Close(ctx, db)
		// A mistyped name would read as a source with no tasks.
		if found, err := db.ListCollectionNames(ctx, bson.M{"name": collection}, options.ListCollections().SetAuthorizedCollections(true)); err != nil {
			return mongodb.Explain(uri, err)
		} else if len(found) == 0 {
			return fatal("the database %s has no collection %q", db.Name(), collection)
		}
		cursor, err := db.Collection(collection).Find(ctx, filter, find)
		if err != nil {
			return mongodb.Explain(uri, err)
		}
		defer func() { _ = cursor.Close(ctx) }()
		for number := 1; cursor.Next(ctx); number++ {
			fields := plain(bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: cursor.Current}).(spider.Fields)
			if err := to.addJSON("mongo row "+strconv.Itoa(number), gjson.Parse(fields.JSON())); err != nil {
				return err
			}
		}
		return mongodb.Explain(uri, cursor.Err())
	}
}

// plain gives ids and dates as the text that a template needs.
func plain(value bson.RawValue) any {
	switch value.Type {
	case bson.TypeEmbeddedDocument:
		var object spider.Builder
		elements, _ := value.Document().Elements() // the driver has checked it
		for _, element := range elements {
			object.Add(element.Key(), plain(element.Value()))
		}
		return object.Fields()
	case bson.TypeArray:
		elements, _ := value.Array().Values()
		list := make([]any, len(elements))
		for i, element := range elements {
			list[i] = plain(element)
		}
		return list
	case bson.TypeString:
		return value.StringValue()
	case bson.TypeObjectID:
		return value.ObjectID().Hex()
	case bson.TypeDateTime:
		return value.Time().UTC().Format(time.RFC3339Nano)
	case bson.TypeBoolean:
		return value.Boolean()
	case bson.TypeInt32, bson.TypeInt64:
		return value.AsInt64()
	case bson.TypeDouble:
		if v := value.Double(); math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
		return value.Double()
	case bson.TypeDecimal128:
		if digits := value.Decimal128().String(); json.Valid([]byte(digits)) {
			return spider.RawJSON(digits)
		}
		return value.Decimal128().String()
	case bson.TypeBinary:
		_, data := value.Binary()
		return hex.EncodeToString(data)
	case bson.TypeNull, bson.TypeUndefined:
		return nil
	default:
		return value.String()
	}
}
