package mongo

import (
	"bytes"
	"context"
	"encoding/hex"
	"slices"
	"strconv"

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

// A reader is a store.Reader.
type reader struct {
	*Store
	ctx context.Context
}

// scanIDs scans the documents under a prefix in the order of their ids. parse gets each id without the prefix.
func scanIDs[T any](r reader, from *mongo.Collection, prefix, after string, limit int, parse func(string, bson.Raw) T) ([]T, error) {
	return scan(r.ctx, from, bson.M{"_id": within(prefix, after)}, options.Find().SetSort(ascending("_id")), limit,
		func(document bson.Raw) (T, int) { return parse(idOf(document, prefix), document), len(document) })
}

// lookup reads some fields of the document of each id. It gives the zero value for an id that has none.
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
	prefix := r.batchPrefix(number)
	return r.lookupData(r.values, mapped(keys, func(key string) string { return prefix + key }))
}

func (r reader) ScanValues(number int, after string, limit int) ([]store.Value, error) {
	return scanIDs(r, r.values, r.batchPrefix(number), after, limit, func(key string, document bson.Raw) store.Value {
		return store.Value{Key: key, Data: binary(document, "data")}
	})
}

// ScanHosts reads a few index entries at a time, and then seeks past the host of the last.
func (r reader) ScanHosts(number int, after string, limit int) ([]string, error) {
	const entriesAtOnce = 32
	prefix := r.batchPrefix(number)
	parseHost := func(document bson.Raw) (string, int) { return document.Lookup("lane").StringValue()[len(prefix):], 0 }
	var hosts []string
	for len(hosts) < limit {
		find := options.Find().SetHint(queueIndex).SetSort(ascending("lane")).SetProjection(bson.M{"_id": 0, "lane": 1})
		entries, err := scan(r.ctx, r.tasks, bson.M{"owner": noOwner, "lane": within(prefix, after)}, find, entriesAtOnce, parseHost)
		if err != nil {
			return nil, err
		}
		atEnd := len(entries) < entriesAtOnce
		entries = slices.Compact(entries)
		hosts = append(hosts, entries...)
		if atEnd {
			break
		}
		after = hosts[len(hosts)-1]
	}
	return hosts[:min(len(hosts), limit)], nil
}

func parseTask(document bson.Raw, prefix string) store.TaskRow {
	outcome, _ := document.Lookup("outcome").StringValueOK()
	id := store.TaskID(unhex(idOf(document, prefix)))
	return store.TaskRow{ID: id, Outcome: extensions.Outcome(outcome), Data: binary(document, "data")}
}

func (r reader) Outcomes(number int, requests []store.RequestID) ([][]extensions.Outcome, error) {
	prefix := r.batchPrefix(number)
	found := map[store.RequestID][]extensions.Outcome{}
	sorted := slices.SortedFunc(slices.Values(requests), func(a, b store.RequestID) int { return bytes.Compare(a[:], b[:]) })
	distinct := slices.Compact(sorted)
	for some := range slices.Chunk(distinct, rangesAtOnce) {
		ranges := mapped(some, func(request store.RequestID) bson.M {
			// A task's id is its request's id followed by more hex digits, which all sort before "g".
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

// scanTasks scans finished tasks by an indexed field that holds their id.
func (r reader) scanTasks(by string, number int, after store.TaskID, limit int) ([]store.TaskRow, error) {
	prefix := r.batchPrefix(number)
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
	return scanIDs(r, r.items, r.batchPrefix(number), string(after), limit, func(id string, document bson.Raw) store.ItemRow {
		item := itemVersions(document)
		item.ID = store.ItemID(id)
		item.Change = extensions.Change(document.Lookup("change").StringValue())
		item.Batch = int(document.Lookup("batch").AsInt64())
		item.Request = store.RequestID(binary(document, "request"))
		item.Page = document.Lookup("page").StringValue()
		item.URL = document.Lookup("url").StringValue()
		item.ScrapedAt = document.Lookup("at").Time()
		item.Size = int(document.Lookup("size").AsInt64())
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
	prefix := r.spiderPrefix()
	find := options.Find().SetSort(ascending("_id")).SetProjection(onlyID)
	return scan(r.ctx, r.pages, bson.M{"_id": within(prefix, hex.EncodeToString(after[:]))}, find, limit,
		func(document bson.Raw) (store.RequestID, int) {
			return store.RequestID(unhex(idOf(document, prefix))), 0
		})
}

func (r reader) ScanJournal(after int64, limit int) ([]store.Entry, error) {
	prefix := r.spiderPrefix()
	return scanIDs(r, r.journal, prefix, r.entryID(after)[len(prefix):], limit, func(id string, document bson.Raw) store.Entry {
		last, _ := strconv.ParseInt(id, 16, 64) // this package wrote it
		return store.Entry{Last: last, Batch: int(document.Lookup("number").AsInt64()), Data: binary(document, "data")}
	})
}
