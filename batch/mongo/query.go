package mongo

import (
	"bytes"
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch/store"
)

// mapped converts each of the values.
func mapped[T, U any](values []T, convert func(T) U) []U {
	converted := make([]U, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

// ascending returns the keys of an index or a sort.
func ascending(fields ...string) (keys bson.D) {
	for _, field := range fields {
		keys = append(keys, bson.E{Key: field, Value: 1})
	}
	return keys
}

// binary returns a copy of a binary field, or nil if the document lacks it.
func binary(document bson.Raw, field string) []byte {
	_, data, _ := document.Lookup(field).BinaryOK()
	return bytes.Clone(data)
}

// findOrInsert returns the document with an id. If there is none, it inserts one with the given fields.
func findOrInsert(ctx context.Context, in *mongo.Collection, id string, fields any) *mongo.SingleResult {
	upsert := options.FindOneAndUpdate().SetUpsert(true).SetReturnDocument(options.After)
	return in.FindOneAndUpdate(ctx, bson.M{"_id": id}, bson.M{"$setOnInsert": fields}, upsert)
}

// findAll decodes all documents that match.
func findAll[T any](ctx context.Context, from *mongo.Collection, filter any, opts ...options.Lister[options.FindOptions]) ([]T, error) {
	cursor, err := from.Find(ctx, filter, opts...)
	if err != nil {
		return nil, err
	}
	var found []T
	err = cursor.All(ctx, &found)
	return found, err
}

// each visits the documents that match, until visit returns false.
func each(ctx context.Context, from *mongo.Collection, filter any, find *options.FindOptionsBuilder, visit func(bson.Raw) bool) error {
	cursor, err := from.Find(ctx, filter, find)
	if err != nil {
		return err
	}
	defer func() { _ = cursor.Close(ctx) }()
	for cursor.Next(ctx) {
		more := visit(cursor.Current)
		if !more {
			break
		}
	}
	return cursor.Err()
}

// scan collects rows up to a limit, or to store.ScanBytes. parse returns a row and its size in bytes.
func scan[T any](
	ctx context.Context, from *mongo.Collection, filter any, find *options.FindOptionsBuilder, limit int, parse func(bson.Raw) (T, int),
) (rows []T, err error) {
	// With room for one more document, the server closes the cursor in its first reply.
	find.SetLimit(int64(limit)).SetBatchSize(int32(limit) + 1)
	total := 0
	err = each(ctx, from, filter, find, func(document bson.Raw) bool {
		row, size := parse(document)
		rows = append(rows, row)
		total += size
		return total < store.ScanBytes
	})
	return rows, err
}
