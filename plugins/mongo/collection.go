package mongo

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/plugins/internal/sink"
)

// A collection is the user's collection, as a sink.Target.
type collection struct {
	*mongo.Collection
	settings *sink.Settings
	spider   string
	// firstName is the spider's name before any rename.
	firstName string
	// mayBeCollated is false if the collection is known to compare texts byte for byte.
	mayBeCollated bool
}

// readCollation sets mayBeCollated.
func (c *collection) readCollation(ctx context.Context) error {
	filter := bson.M{"name": c.Name(), "options.collation": bson.M{"$exists": true}}
	collated, err := c.Database().ListCollectionSpecifications(ctx, filter)
	c.mayBeCollated = err != nil || len(collated) > 0
	if isForbidden(err) {
		return nil
	}
	return err
}

// The codes of MongoDB's errors.
const (
	unauthorized          = 13
	indexOptionsConflict  = 85
	indexKeySpecsConflict = 86
	atlasRefusal          = 8000
)

func hasCode(err error, codes ...int) bool {
	refusal, refused := errors.AsType[mongo.ServerError](err)
	return refused && slices.ContainsFunc(codes, refusal.HasErrorCode)
}

func isForbidden(err error) bool { return hasCode(err, unauthorized, atlasRefusal) }

func (c *collection) stateFilter() bson.M {
	return bson.M{"_id": bson.D{{Key: "collection", Value: c.Name()}, {Key: "spider", Value: c.firstName}}}
}

func (c *collection) LoadState(ctx context.Context) (string, error) {
	var saved struct{ State string }
	err := c.Database().Collection(sink.StateName).FindOne(ctx, c.stateFilter()).Decode(&saved)
	if errors.Is(err, mongo.ErrNoDocuments) || isForbidden(err) {
		return "", nil
	}
	return saved.State, err
}

func (c *collection) SaveState(ctx context.Context, state string) error {
	states := c.Database().Collection(sink.StateName)
	_, err := states.ReplaceOne(ctx, c.stateFilter(), bson.M{"state": state}, options.Replace().SetUpsert(true))
	if isForbidden(err) {
		return nil
	}
	return err
}

func (c *collection) liveFilter() bson.D { return c.exactly(c.settings.Live(c.spider)) }

func (c *collection) Fingerprint(ctx context.Context) (string, error) {
	count, err := c.CountDocuments(ctx, c.liveFilter())
	return fmt.Sprint(count, " documents"), err
}

func (c *collection) Prepare(ctx context.Context, rows []*sink.Row) error {
	for _, row := range rows {
		key, err := encode(document(row.Key))
		if err != nil {
			row.Rejection = err.Error()
			continue
		}
		values, err := key.Values()
		if err != nil {
			return err
		}
		row.KeyHash = hashKey(values)
	}
	return c.ensureIndex(ctx)
}

// ensureIndex indexes the user's own key, so that no upsert scans the collection. If the
// plugin may not, the index is the owner's business.
func (c *collection) ensureIndex(ctx context.Context) error {
	var keys bson.D
	for _, name := range c.settings.KeyNames() {
		keys = append(keys, bson.E{Key: name, Value: 1})
	}
	if keys[0].Key == sink.ID {
		return nil
	}
	_, err := c.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: keys})
	if hasCode(err, indexOptionsConflict, indexKeySpecsConflict) || isForbidden(err) {
		return nil
	}
	return err
}

func (c *collection) Upsert(ctx context.Context, rows []*sink.Row, fields []string) error {
	var writes []mongo.WriteModel
	var written []*sink.Row
	for _, row := range rows {
		write, err := c.upsertModel(row, fields)
		if err != nil {
			row.Rejection = err.Error()
			continue
		}
		writes = append(writes, write)
		written = append(written, row)
	}
	if len(writes) == 0 {
		return nil
	}
	_, err := c.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	refusals, refused := errors.AsType[mongo.BulkWriteException](err)
	if !refused || refusals.WriteConcernError != nil {
		return err
	}
	for _, refusal := range refusals.WriteErrors {
		if slices.Contains(passingCodes, refusal.Code) {
			return err
		}
		written[refusal.Index].Rejection = refusal.Message
	}
	return nil
}

// passingCodes are for a server that is stopping, stepping down, busy or out of reach. They say nothing about a document.
var passingCodes = []int{6, 7, 24, 50, 89, 91, 112, 133, 189, 262, 9001, 10107, 11600, 11601, 11602, 13435, 13436}

// upsertModel merges a row into its document, from which it drops those of the fields that the row lacks.
func (c *collection) upsertModel(row *sink.Row, fields []string) (mongo.WriteModel, error) {
	values, err := encode(document(slices.Concat(row.Fields, row.Metadata)))
	if err != nil {
		return nil, err
	}
	var kept any = "$$ROOT"
	if lacking := lackingFields(row, fields); len(lacking) > 0 {
		kept = rootWithout(lacking)
	}
	// Unlike $set, this takes names with dots or dollars, and values as they are.
	merged := bson.M{"$mergeObjects": bson.A{kept, bson.M{"$literal": values}}}
	update := bson.A{bson.M{"$replaceWith": merged}}
	filter := document(row.Key)
	if len(c.settings.Key) > 0 {
		filter = c.exactly(row.Key)
	}
	return mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(update).SetUpsert(true), nil
}

func lackingFields(row *sink.Row, fields []string) (lacking []string) {
	if len(row.Fields) == len(fields) {
		return nil
	}
	has := map[string]bool{sink.ID: true}
	for _, column := range slices.Concat(row.Key, row.Fields) {
		has[column.Name] = true
	}
	for _, name := range fields {
		if !has[name] {
			lacking = append(lacking, storedName(name))
		}
	}
	return lacking
}

// rootWithout is an expression for the document without some fields. It compares their
// names as bytes, between NULs, since $in would follow the collection's collation.
func rootWithout(names []string) bson.M {
	list := "\x00" + strings.Join(names, "\x00") + "\x00"
	position := bson.M{"$indexOfBytes": bson.A{list, bson.M{"$concat": bson.A{"\x00", "$$this.k", "\x00"}}}}
	others := bson.M{"input": bson.M{"$objectToArray": "$$ROOT"}, "cond": bson.M{"$lt": bson.A{position, 0}}}
	return bson.M{"$arrayToObject": bson.M{"$filter": others}}
}

func (c *collection) LiveRows(ctx context.Context) iter.Seq2[sink.StoredRow, error] {
	return func(yield func(sink.StoredRow, error) bool) {
		projection := bson.M{}
		for _, name := range c.settings.KeyNames() {
			projection[name] = 1
		}
		cursor, err := c.Find(ctx, c.liveFilter(), options.Find().SetProjection(projection))
		if err != nil {
			yield(sink.StoredRow{}, err)
			return
		}
		defer func() { _ = cursor.Close(ctx) }()
		for cursor.Next(ctx) {
			if !yield(c.storedRow(slices.Clone(cursor.Current)), nil) {
				return
			}
		}
		if err := cursor.Err(); err != nil {
			yield(sink.StoredRow{}, err)
		}
	}
}

func (c *collection) storedRow(stored bson.Raw) sink.StoredRow {
	var values []bson.RawValue
	for _, name := range c.settings.KeyNames() {
		values = append(values, stored.Lookup(strings.Split(name, ".")...))
	}
	return sink.StoredRow{KeyHash: hashKey(values), Key: []sink.Column{{Name: sink.ID, Value: stored.Lookup(sink.ID)}}}
}

// keysPerUpdate keeps a filter far below the size of a document.
const keysPerUpdate = 1000

func (c *collection) Update(ctx context.Context, keys [][]sink.Column, values []sink.Column) (count int64, err error) {
	for chunk := range slices.Chunk(keys, keysPerUpdate) {
		var alternatives bson.A
		for _, key := range chunk {
			alternatives = append(alternatives, c.exactly(key))
		}
		filter := append(c.liveFilter(), bson.E{Key: "$or", Value: alternatives})
		result, err := c.UpdateMany(ctx, filter, bson.M{"$set": document(values)})
		if err != nil {
			return 0, fmt.Errorf("mark documents as removed: %w", err)
		}
		count += result.ModifiedCount
	}
	return count, nil
}
