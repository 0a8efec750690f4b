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

// ticketsPerTurn is above the tasks that one transaction can add.
const ticketsPerTurn = 1 << 24

// A tx is a store.Tx. One duplicate key would abort it, so it reads before it
// inserts; and many inserts at once cost far less than as many upserts.
type tx struct {
	reader
	spider  spiderDocument
	tickets int64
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
			seen[id], documents = true, append(documents, document(i))
		}
	}
	return len(documents), t.insert(into, documents)
}

type dataDocument struct {
	ID   string `bson:"_id"`
	Data []byte `bson:"data"`
}

// PutValues updates in place: the same few are written by every commit.
func (t *tx) PutValues(number int, values []store.Value) error {
	if len(values) == 0 {
		return nil
	}
	prefix := t.prefix(number)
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
	Lane   string `bson:"lane"`
	Rank   int64  `bson:"rank"`
	Ticket int64  `bson:"ticket"`
	Data   []byte `bson:"data"`
}

type finishedDocument struct {
	ID      string             `bson:"_id"`
	Outcome extensions.Outcome `bson:"outcome"`
	Unread  string             `bson:"unread,omitempty"` // the id again, for its index
	Data    []byte             `bson:"data,omitempty"`
}

func (t *tx) taskDocument(prefix string, task store.TaskRow) any {
	switch id := taskID(prefix, task.ID); {
	case task.Unfetched():
		return finishedDocument{id, task.Outcome, id, task.Data}
	case task.Outcome != "":
		return finishedDocument{ID: id, Outcome: task.Outcome}
	default:
		t.tickets++
		return queuedDocument{id, free, prefix + task.Host, rank(task.Priority), t.spider.Turn*ticketsPerTurn + t.tickets, task.Data}
	}
}

func (t *tx) AddTasks(number int, tasks []store.TaskRow) (int, error) {
	prefix := t.prefix(number)
	return t.insertNew(t.tasks, taskIDs(prefix, tasks), func(i int) any { return t.taskDocument(prefix, tasks[i]) })
}

func (t *tx) replaceTasks(prefix string, tasks []store.TaskRow) error {
	return t.replace(t.tasks, taskIDs(prefix, tasks), mapped(tasks, func(task store.TaskRow) any { return t.taskDocument(prefix, task) }))
}

func (t *tx) RequeueTasks(number int, tasks []store.TaskRow) error {
	return t.replaceTasks(t.prefix(number), tasks)
}

func (t *tx) FinishTasks(number int, tasks []store.TaskRow) error {
	held := t.claimedIn.Load()
	if held == nil && len(tasks) > 0 {
		return store.ErrLost
	}
	prefix, byOutcome := t.prefix(number), map[extensions.Outcome][]store.TaskRow{}
	for _, task := range tasks {
		byOutcome[task.Outcome] = append(byOutcome[task.Outcome], task)
	}
	for outcome, tasks := range byOutcome {
		result, err := t.tasks.UpdateMany(t.ctx, bson.M{"_id": bson.M{"$in": taskIDs(prefix, tasks)}, "owner": held.id},
			bson.M{"$set": bson.M{"outcome": outcome}, "$unset": bson.M{"owner": 1, "lane": 1, "rank": 1, "ticket": 1, "data": 1}},
			options.UpdateMany().SetHint(idIndex))
		switch {
		case err == nil && int(result.MatchedCount) != len(tasks):
			err = store.ErrLost
		case err == nil && tasks[0].Unfetched():
			err = t.replaceTasks(prefix, tasks)
		}
		if err != nil {
			return err
		}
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
	var givingWay []string
	var documents []any
	added, seen := make([]bool, len(items)), make(map[string]bool, len(items))
	for i, item := range items {
		if seen[ids[i]] || stored[i] != nil && *stored[i] != extensions.Unknown {
			continue
		}
		if seen[ids[i]], added[i] = true, true; stored[i] != nil {
			givingWay = append(givingWay, ids[i])
		}
		documents = append(documents, itemDocument{
			ids[i], int64(item.Version), int64(item.Compare), int64(item.Previous), item.Change,
			item.Batch, item.Request[:], item.Page, item.URL, item.ScrapedAt, item.Size,
		})
	}
	return added, t.replace(t.items, givingWay, documents)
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
			ids, fields = append(ids, t.versionID(version.VersionRef)), append(fields, string(version.Fields))
		}
	}
	if err := t.delete(t.versions, deleted); err != nil {
		return err
	}
	_, err := t.insertNew(t.versions, ids, func(i int) any { return bson.D{{Key: "_id", Value: ids[i]}, {Key: "fields", Value: fields[i]}} })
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
			SetReplacement(bson.M{"batch": t.prefix(entry.Batch), "number": entry.Batch, "data": entry.Data})
	}))
	return err
}
