package mongo

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

const (
	idIndex = "_id_"
	// keysAtOnce keeps a list of ids well within the size of a command.
	keysAtOnce = 5000
	// rangesAtOnce keeps an $or quick to plan.
	rangesAtOnce = 100
)

var onlyID = bson.M{"_id": 1}

// A reader is a store.Reader. Ids are strings, because binary ones sort by length first.
type reader struct {
	*Store
	ctx context.Context
}

func mapped[T, U any](values []T, convert func(T) U) []U {
	converted := make([]U, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

func taskID(prefix string, id store.TaskID) string { return prefix + hex.EncodeToString(id[:]) }

func taskIDs(prefix string, tasks []store.TaskRow) []string {
	return mapped(tasks, func(task store.TaskRow) string { return taskID(prefix, task.ID) })
}

func (s *Store) itemIDs(number int, ids []store.ItemID) []string {
	prefix := s.prefix(number)
	return mapped(ids, func(id store.ItemID) string { return prefix + string(id) })
}

func (s *Store) versionID(ref store.VersionRef) string {
	return s.stream.Spider + "/" + string(ref.ID) + "/" + strconv.FormatUint(ref.Version, 36)
}

func (s *Store) pageID(request store.RequestID) string {
	return s.stream.Spider + "/" + hex.EncodeToString(request[:])
}

func (s *Store) entryID(last int64) string { return fmt.Sprintf("%s/%016x", s.stream.Spider, last) }

func idOf(document bson.Raw, prefix string) string {
	return strings.TrimPrefix(document.Lookup("_id").StringValue(), prefix)
}

func binary(document bson.Raw, field string) []byte {
	_, data, _ := document.Lookup(field).BinaryOK()
	return bytes.Clone(data)
}

func unhex(id string) []byte {
	raw, _ := hex.DecodeString(id) // this package wrote it
	return raw
}

// each visits the documents that match, until visit returns false.
func each(ctx context.Context, from *mongo.Collection, filter any, find *options.FindOptionsBuilder, visit func(bson.Raw) bool) error {
	cursor, err := from.Find(ctx, filter, find)
	if err != nil {
		return err
	}
	defer func() { _ = cursor.Close(ctx) }()
	for cursor.Next(ctx) && visit(cursor.Current) {
		continue
	}
	return cursor.Err()
}

// scan collects rows up to a limit, or to store.ScanBytes.
func scan[T any](ctx context.Context, from *mongo.Collection, filter any, find *options.FindOptionsBuilder, limit int, parse func(bson.Raw) (T, int)) (rows []T, err error) {
	size := 0
	err = each(ctx, from, filter, find.SetLimit(int64(limit)).SetBatchSize(int32(limit)+1), func(document bson.Raw) bool {
		row, bytes := parse(document)
		rows, size = append(rows, row), size+bytes
		return size < store.ScanBytes
	})
	return rows, err
}

func scanIDs[T any](r reader, from *mongo.Collection, prefix, after string, limit int, parse func(id string, document bson.Raw) T) ([]T, error) {
	return scan(r.ctx, from, bson.M{"_id": within(prefix, after)}, options.Find().SetSort(ascending("_id")), limit,
		func(document bson.Raw) (T, int) { return parse(idOf(document, prefix), document), len(document) })
}

// lookup gives the zero value for an id that has no document.
func lookup[T any](r reader, from *mongo.Collection, ids []string, fields bson.M, parse func(bson.Raw) T) ([]T, error) {
	found := make(map[string]T, len(ids))
	for some := range slices.Chunk(ids, keysAtOnce) {
		find := options.Find().SetProjection(fields).SetBatchSize(int32(len(some)) + 1)
		err := each(r.ctx, from, bson.M{"_id": bson.M{"$in": some}}, find, func(document bson.Raw) bool {
			found[idOf(document, "")] = parse(document)
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return mapped(ids, func(id string) T { return found[id] }), nil
}

func (r reader) lookupData(from *mongo.Collection, ids []string) ([][]byte, error) {
	return lookup(r, from, ids, bson.M{"data": 1}, func(document bson.Raw) []byte { return binary(document, "data") })
}

func (r reader) Values(number int, keys []string) ([][]byte, error) {
	prefix := r.prefix(number)
	return r.lookupData(r.values, mapped(keys, func(key string) string { return prefix + key }))
}

func (r reader) ScanValues(number int, after string, limit int) ([]store.Value, error) {
	return scanIDs(r, r.values, r.prefix(number), after, limit, func(key string, document bson.Raw) store.Value {
		return store.Value{Key: key, Data: binary(document, "data")}
	})
}

// ScanHosts reads a few index entries at a time, and seeks past the last one's host.
func (r reader) ScanHosts(number int, after string, limit int) (hosts []string, err error) {
	const entries = 32
	prefix := r.prefix(number)
	for len(hosts) < limit {
		find := options.Find().SetHint(queueIndex).SetSort(ascending("lane")).SetProjection(bson.M{"_id": 0, "lane": 1})
		some, err := scan(r.ctx, r.tasks, bson.M{"owner": free, "lane": within(prefix, after)}, find, entries,
			func(document bson.Raw) (string, int) { return document.Lookup("lane").StringValue()[len(prefix):], 0 })
		if hosts = append(hosts, slices.Compact(slices.Clone(some))...); err != nil || len(some) < entries {
			return hosts[:min(len(hosts), limit)], err
		}
		after = hosts[len(hosts)-1]
	}
	return hosts[:limit], nil
}

func parseTask(document bson.Raw, prefix string) store.TaskRow {
	outcome, _ := document.Lookup("outcome").StringValueOK()
	return store.TaskRow{ID: store.TaskID(unhex(idOf(document, prefix))), Outcome: extensions.Outcome(outcome), Data: binary(document, "data")}
}

func (r reader) Outcomes(number int, requests []store.RequestID) ([][]extensions.Outcome, error) {
	prefix, found := r.prefix(number), map[store.RequestID][]extensions.Outcome{}
	distinct := slices.Compact(slices.SortedFunc(slices.Values(requests), func(a, b store.RequestID) int { return bytes.Compare(a[:], b[:]) }))
	for some := range slices.Chunk(distinct, rangesAtOnce) {
		ranges := mapped(some, func(request store.RequestID) bson.M {
			start := prefix + hex.EncodeToString(request[:])
			return bson.M{"_id": bson.M{"$gt": start, "$lt": start + "g"}}
		})
		err := each(r.ctx, r.tasks, bson.M{"$or": ranges}, options.Find().SetProjection(bson.M{"outcome": 1}), func(document bson.Raw) bool {
			task := parseTask(document, prefix)
			found[task.ID.Request()] = append(found[task.ID.Request()], task.Outcome)
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return mapped(requests, func(request store.RequestID) []extensions.Outcome { return found[request] }), nil
}

func (r reader) ScanFinished(number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	return r.scanTasks("_id", number, after, limit)
}

func (r reader) ScanUnfetched(number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	return r.scanTasks("unread", number, after, limit)
}

func (r reader) scanTasks(by string, number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	prefix := r.prefix(number)
	filter := bson.M{by: within(prefix, taskID("", after)), "outcome": bson.M{"$exists": true}}
	return scan(r.ctx, r.tasks, filter, options.Find().SetSort(ascending(by)), limit,
		func(document bson.Raw) (store.TaskRow, int) { return parseTask(document, prefix), len(document) })
}

func itemVersions(document bson.Raw) store.ItemRow {
	hash := func(field string) uint64 { return uint64(document.Lookup(field).Int64()) }
	return store.ItemRow{Version: hash("version"), Compare: hash("compare"), Previous: hash("previous")}
}

func (r reader) Items(number int, ids []store.ItemID) ([]store.ItemRow, error) {
	return lookup(r, r.items, r.itemIDs(number, ids), bson.M{"version": 1, "compare": 1, "previous": 1}, itemVersions)
}

func (r reader) ScanItems(number int, after store.ItemID, limit int) ([]store.ItemRow, error) {
	return scanIDs(r, r.items, r.prefix(number), string(after), limit, func(id string, document bson.Raw) store.ItemRow {
		item := itemVersions(document)
		item.ID, item.Change = store.ItemID(id), extensions.Change(document.Lookup("change").StringValue())
		item.Batch, item.Request = int(document.Lookup("batch").AsInt64()), store.RequestID(binary(document, "request"))
		item.Page, item.URL = document.Lookup("page").StringValue(), document.Lookup("url").StringValue()
		item.ScrapedAt, item.Size = document.Lookup("at").Time(), int(document.Lookup("size").AsInt64())
		return item
	})
}

func (r reader) Versions(refs []store.VersionRef) ([]spider.Fields, error) {
	return lookup(r, r.versions, mapped(refs, r.versionID), bson.M{"fields": 1}, func(document bson.Raw) spider.Fields {
		return spider.Fields(document.Lookup("fields").StringValue())
	})
}

func (r reader) Pages(requests []store.RequestID) ([][]byte, error) {
	return r.lookupData(r.pages, mapped(requests, r.pageID))
}

func (r reader) ScanPages(after store.RequestID, limit int) ([]store.RequestID, error) {
	prefix := r.stream.Spider + "/"
	find := options.Find().SetSort(ascending("_id")).SetProjection(onlyID)
	return scan(r.ctx, r.pages, bson.M{"_id": within(prefix, hex.EncodeToString(after[:]))}, find, limit,
		func(document bson.Raw) (store.RequestID, int) {
			return store.RequestID(unhex(idOf(document, prefix))), 0
		})
}

func (r reader) ScanJournal(after int64, limit int) ([]store.Entry, error) {
	prefix := r.stream.Spider + "/"
	return scanIDs(r, r.journal, prefix, r.entryID(after)[len(prefix):], limit, func(id string, document bson.Raw) store.Entry {
		last, _ := strconv.ParseInt(id, 16, 64) // this package wrote it
		return store.Entry{Last: last, Batch: int(document.Lookup("number").AsInt64()), Data: binary(document, "data")}
	})
}
