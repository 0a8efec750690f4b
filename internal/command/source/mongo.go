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

// A mongoQuery is a source whose rows are the documents of a collection.
type mongoQuery struct {
	uri, collection    string
	filter, projection bson.D
}

func compileMongo(table *strict.Table) reader {
	q := &mongoQuery{
		uri:        table.Require("uri").Filled(""),
		collection: table.Require("collection").Filled(""),
		filter:     readBSON(table.Get("filter")),
		projection: readBSON(table.Get("projection")),
	}
	if q.uri != "" && !mongodb.IsURI(q.uri) {
		table.Get("uri").Errorf("%q is not like mongodb://host/database", secret.Address(q.uri))
	}
	return q.read
}

// readBSON takes a table, or a string of Extended JSON.
func readBSON(value strict.Value) bson.D {
	document := bson.D{}
	if !value.Exists() {
		return document
	}
	var text []byte
	if value.IsText() {
		text = []byte(value.Text(""))
	} else {
		text = value.FilledJSON()
	}
	err := bson.UnmarshalExtJSON(text, false, &document)
	value.Check(err)
	return document
}

func (q *mongoQuery) read(ctx context.Context, to *sink) error {
	db, err := mongodb.Open(q.uri)
	if err != nil {
		return err
	}
	defer mongodb.Close(ctx, db)
	// A mistyped name would read as a source with no tasks.
	found, err := db.ListCollectionNames(ctx, bson.M{"name": q.collection}, options.ListCollections().SetAuthorizedCollections(true))
	if err != nil {
		return mongodb.Explain(q.uri, err)
	}
	if len(found) == 0 {
		return fatal("the database %s has no collection %q", db.Name(), q.collection)
	}
	cursor, err := db.Collection(q.collection).Find(ctx, q.filter, options.Find().SetProjection(q.projection))
	if err != nil {
		return mongodb.Explain(q.uri, err)
	}
	defer func() { _ = cursor.Close(ctx) }()
	for number := 1; cursor.Next(ctx); number++ {
		fields := fieldsOfBSON(cursor.Current)
		if err := to.addJSON("mongo row "+strconv.Itoa(number), gjson.Parse(fields.JSON())); err != nil {
			return err
		}
	}
	return mongodb.Explain(q.uri, cursor.Err())
}

func fieldsOfBSON(document bson.Raw) spider.Fields {
	var object spider.Builder
	elements, _ := document.Elements() // the driver has checked it
	for _, element := range elements {
		object.Add(element.Key(), fieldOfBSON(element.Value()))
	}
	return object.Fields()
}

// fieldOfBSON returns a value as one that JSON can hold. Ids and dates become the
// text that a template needs.
func fieldOfBSON(value bson.RawValue) any {
	switch value.Type {
	case bson.TypeEmbeddedDocument:
		return fieldsOfBSON(value.Document())
	case bson.TypeArray:
		elements, _ := value.Array().Values()
		list := make([]any, len(elements))
		for i, element := range elements {
			list[i] = fieldOfBSON(element)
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
