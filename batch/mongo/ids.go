package mongo

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/recrawl/recrawl/batch/store"
)

// Every _id is a string, because MongoDB sorts binary values by their length first.

// spiderPrefix starts the ids of all of the spider's documents.
func (s *Store) spiderPrefix() string { return s.stream.Spider + "/" }

// batchPrefix starts the ids of a batch's documents.
func (s *Store) batchPrefix(number int) string {
	return fmt.Sprintf("%s/%08x/", s.stream.Spider, number)
}

// within matches the ids that start with prefix and sort after prefix+after. The prefix
// must end in a slash.
func within(prefix, after string) bson.M {
	end := prefix[:len(prefix)-1] + "0" // "0" is the character that follows "/"
	return bson.M{"$gt": prefix + after, "$lt": end}
}

func taskID(prefix string, id store.TaskID) string { return prefix + hex.EncodeToString(id[:]) }

func taskIDs(prefix string, tasks []store.TaskRow) []string {
	return mapped(tasks, func(task store.TaskRow) string { return taskID(prefix, task.ID) })
}

func (s *Store) itemIDs(number int, ids []store.ItemID) []string {
	prefix := s.batchPrefix(number)
	return mapped(ids, func(id store.ItemID) string { return prefix + string(id) })
}

func (s *Store) versionID(ref store.VersionRef) string {
	return s.stream.Spider + "/" + string(ref.ID) + "/" + strconv.FormatUint(ref.Version, 36)
}

func (s *Store) pageID(request store.RequestID) string {
	return s.stream.Spider + "/" + hex.EncodeToString(request[:])
}

func (s *Store) entryID(last int64) string { return fmt.Sprintf("%s/%016x", s.stream.Spider, last) }

// idOf returns a document's _id without the prefix.
func idOf(document bson.Raw, prefix string) string {
	return strings.TrimPrefix(document.Lookup("_id").StringValue(), prefix)
}

func unhex(id string) []byte {
	raw, _ := hex.DecodeString(id) // this package wrote it
	return raw
}
