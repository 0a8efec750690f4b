package mongo

import (
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
)

// A task's ticket orders it among those of the same priority. Each transaction has its own
// range of ticketsPerTurn tickets, which is more tasks than it can add.
const ticketsPerTurn = 1 << 24

// A tx is a store.Tx. It reads which ids exist and then inserts the rest, because one
// duplicate key would abort it, and upserts cost far more than inserts.
type tx struct {
	reader
	spider  spiderDocument
	tickets int64 // how many this transaction has given out
}

func (t *tx) Now() time.Time { return t.spider.Now }

func (t *tx) insert(into *mongo.Collection, documents []any) error {
	if len(documents) == 0 {
		return nil
	}
	_, err := into.InsertMany(t.ctx, documents)
	return err
}

func (t *tx) delete(from *mongo.Collection, ids []string) error {
	for some := range slices.Chunk(ids, keysAtOnce) {
		if _, err := from.DeleteMany(t.ctx, bson.M{"_id": bson.M{"$in": some}}); err != nil {
			return err
		}
	}
	return nil
}

// replace deletes the documents of ids, and inserts others.
func (t *tx) replace(in *mongo.Collection, ids []string, documents []any) error {
	if err := t.delete(in, ids); err != nil {
		return err
	}
	return t.insert(in, documents)
}

// insertNew inserts the first document of each id that the collection lacks.
func (t *tx) insertNew(into *mongo.Collection, ids []string, document func(i int) any) (inserted int, err error) {
	exists, err := lookup(t.reader, into, ids, onlyID, func(bson.Raw) bool { return true })
	if err != nil {
		return 0, err
	}
	var documents []any
	seen := make(map[string]bool, len(ids))
	for i, id := range ids {
		if !exists[i] && !seen[id] {
			seen[id] = true
			documents = append(documents, document(i))
		}
	}
	return len(documents), t.insert(into, documents)
}

type dataDocument struct {
	ID   string `bson:"_id"`
	Data []byte `bson:"data"`
}

// PutValues uses upserts, since every commit writes the same few values.
func (t *tx) PutValues(number int, values []store.Value) error {
	if len(values) == 0 {
		return nil
	}
	prefix := t.batchPrefix(number)
	_, err := t.values.BulkWrite(t.ctx, mapped(values, func(value store.Value) mongo.WriteModel {
		id := bson.M{"_id": prefix + value.Key}
		if value.Data == nil {
			return mongo.NewDeleteOneModel().SetFilter(id)
		}
		return mongo.NewReplaceOneModel().SetFilter(id).SetReplacement(bson.M{"data": value.Data}).SetUpsert(true)
	}))
	return err
}

type queuedDocument struct {
	ID     string `bson:"_id"`
	Owner  string `bson:"owner"`
	Queue  string `bson:"lane"` // the batch's prefix and the host
	Rank   int64  `bson:"rank"`
	Ticket int64  `bson:"ticket"`
	Data   []byte `bson:"data"`
}

type finishedDocument struct {
	ID        string             `bson:"_id"`
	Outcome   extensions.Outcome `bson:"outcome"`
	Unfetched string             `bson:"unread,omitempty"` // repeats the id of a failed or skipped task, for unfetchedIndex
	Data      []byte             `bson:"data,omitempty"`
}

// newTaskDocument returns the document to store for a task. A queued task takes the next ticket.
func (t *tx) newTaskDocument(prefix string, task store.TaskRow) any {
	id := taskID(prefix, task.ID)
	if task.Unfetched() {
		return finishedDocument{ID: id, Outcome: task.Outcome, Unfetched: id, Data: task.Data}
	}
	if task.Outcome != "" {
		return finishedDocument{ID: id, Outcome: task.Outcome}
	}
	t.tickets++
	ticket := t.spider.Turn*ticketsPerTurn + t.tickets
	return queuedDocument{ID: id, Owner: noOwner, Queue: prefix + task.Host, Rank: rankOf(task.Priority), Ticket: ticket, Data: task.Data}
}

func (t *tx) AddTasks(number int, tasks []store.TaskRow) (int, error) {
	prefix := t.batchPrefix(number)
	return t.insertNew(t.tasks, taskIDs(prefix, tasks), func(i int) any { return t.newTaskDocument(prefix, tasks[i]) })
}

func (t *tx) replaceTasks(prefix string, tasks []store.TaskRow) error {
	documents := mapped(tasks, func(task store.TaskRow) any { return t.newTaskDocument(prefix, task) })
	return t.replace(t.tasks, taskIDs(prefix, tasks), documents)
}

func (t *tx) RequeueTasks(number int, tasks []store.TaskRow) error {
	return t.replaceTasks(t.batchPrefix(number), tasks)
}

func (t *tx) FinishTasks(number int, tasks []store.TaskRow) error {
	held := t.claimTerm.Load()
	if held == nil && len(tasks) > 0 {
		return store.ErrLost
	}
	prefix := t.batchPrefix(number)
	byOutcome := map[extensions.Outcome][]store.TaskRow{}
	for _, task := range tasks {
		byOutcome[task.Outcome] = append(byOutcome[task.Outcome], task)
	}
	for _, group := range byOutcome {
		if err := t.finishGroup(prefix, held.id, group); err != nil {
			return err
		}
	}
	return nil
}

// finishGroup finishes tasks that all have the same outcome.
func (t *tx) finishGroup(prefix, owner string, tasks []store.TaskRow) error {
	filter := bson.M{"_id": bson.M{"$in": taskIDs(prefix, tasks)}, "owner": owner}
	update := bson.M{
		"$set":   bson.M{"outcome": tasks[0].Outcome},
		"$unset": bson.M{"owner": 1, "lane": 1, "rank": 1, "ticket": 1, "data": 1},
	}
	result, err := t.tasks.UpdateMany(t.ctx, filter, update, options.UpdateMany().SetHint(idIndex))
	if err != nil {
		return err
	}
	if int(result.MatchedCount) != len(tasks) {
		return store.ErrLost
	}
	if tasks[0].Unfetched() {
		// Each of these keeps its own Data, which one update cannot set.
		return t.replaceTasks(prefix, tasks)
	}
	return nil
}

type itemDocument struct {
	ID       string            `bson:"_id"`
	Version  int64             `bson:"version"`
	Compare  int64             `bson:"compare"`
	Previous int64             `bson:"previous"`
	Change   extensions.Change `bson:"change"`
	Batch    int               `bson:"batch"`
	Request  []byte            `bson:"request"`
	Page     string            `bson:"page"`
	URL      string            `bson:"url"`
	At       time.Time         `bson:"at"`
	Size     int               `bson:"size"`
}

func (t *tx) AddItems(number int, items []store.ItemRow) ([]bool, error) {
	ids := t.itemIDs(number, mapped(items, func(item store.ItemRow) store.ItemID { return item.ID }))
	stored, err := lookup(t.reader, t.items, ids, bson.M{"change": 1}, func(document bson.Raw) *extensions.Change {
		return new(extensions.Change(document.Lookup("change").StringValue()))
	})
	if err != nil {
		return nil, err
	}
	var replaced []string
	var documents []any
	added := make([]bool, len(items))
	seen := make(map[string]bool, len(items))
	for i, id := range ids {
		exists := stored[i] != nil
		taken := exists && *stored[i] != extensions.Unknown
		if taken || seen[id] {
			continue
		}
		seen[id] = true
		added[i] = true
		if exists {
			replaced = append(replaced, id)
		}
		documents = append(documents, newItemDocument(id, &items[i]))
	}
	return added, t.replace(t.items, replaced, documents)
}

func newItemDocument(id string, item *store.ItemRow) itemDocument {
	return itemDocument{
		ID:       id,
		Version:  int64(item.Version),
		Compare:  int64(item.Compare),
		Previous: int64(item.Previous),
		Change:   item.Change,
		Batch:    item.Batch,
		Request:  item.Request[:],
		Page:     item.Page,
		URL:      item.URL,
		At:       item.ScrapedAt,
		Size:     item.Size,
	}
}

func (t *tx) DeleteItems(number int, ids []store.ItemID) error {
	return t.delete(t.items, t.itemIDs(number, ids))
}

func (t *tx) PutVersions(versions []store.Version) error {
	var deleted, ids, fields []string
	for _, version := range versions {
		if version.Fields == "" {
			deleted = append(deleted, t.versionID(version.VersionRef))
		} else {
			ids = append(ids, t.versionID(version.VersionRef))
			fields = append(fields, string(version.Fields))
		}
	}
	if err := t.delete(t.versions, deleted); err != nil {
		return err
	}
	_, err := t.insertNew(t.versions, ids, func(i int) any {
		return bson.D{{Key: "_id", Value: ids[i]}, {Key: "fields", Value: fields[i]}}
	})
	return err
}

func (t *tx) PutPages(pages []store.PageRow) error {
	ids := mapped(pages, func(page store.PageRow) string { return t.pageID(page.Request) })
	var documents []any
	for i, page := range pages {
		if page.Data != nil {
			documents = append(documents, dataDocument{ids[i], page.Data})
		}
	}
	return t.replace(t.pages, ids, documents)
}

func (t *tx) Append(entries []store.Entry) error {
	_, err := t.journal.BulkWrite(t.ctx, mapped(entries, func(entry store.Entry) mongo.WriteModel {
		return mongo.NewReplaceOneModel().SetFilter(bson.M{"_id": t.entryID(entry.Last)}).SetUpsert(true).
			SetReplacement(bson.M{"batch": t.batchPrefix(entry.Batch), "number": entry.Batch, "data": entry.Data})
	}))
	return err
}
