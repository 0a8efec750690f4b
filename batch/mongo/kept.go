package mongo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/recrawl/recrawl/internal/engine/kept"
)

const (
	keptChunkSize = 128 << 10
	// recentChunks are held in memory, since small pages are mostly read in the order of their writing.
	recentChunks = 32
	// keptWriteLimit bounds how long a write that the crawl can do without may hold it up.
	keptWriteLimit = 20 * time.Second
)

// keptFiles is a kept.Storage that all workers share. Its writes wait for no other node and
// are not tried again, since a page that a failover loses is only fetched anew.
type keptFiles struct {
	cluster       *Cluster
	files, chunks *mongo.Collection

	mu     sync.Mutex // guards recent
	recent []keptChunk
}

// A keptChunk is a part of a file. Its id has the offset of its end, so that a range of ids finds any byte.
type keptChunk struct {
	ID    string `bson:"_id"`
	Start int64  `bson:"start"`
	Data  []byte `bson:"data"`
}

func keptChunkID(name string, end int64) string { return fmt.Sprintf("%s/%012x", name, end) }

// KeptPages returns where the store's kept pages are.
func (c *Cluster) KeptPages() kept.Storage {
	unreplicated := options.Collection().SetReadConcern(readconcern.Local()).SetWriteConcern(writeconcern.W1())
	return &keptFiles{
		cluster: c,
		files:   c.db.Collection("recrawl_kept_files", unreplicated), chunks: c.db.Collection("recrawl_kept_chunks", unreplicated),
	}
}

func (k *keptFiles) List(ctx context.Context, folder string) (files []kept.File, err error) {
	filter := bson.M{}
	if folder != "" {
		filter["_id"] = within(folder+"/", "")
	}
	type document struct {
		Name string `bson:"_id"`
		Size int64  `bson:"size"`
	}
	var found []document
	err = k.cluster.retry(ctx, func() (err error) {
		found, err = findAll[document](ctx, k.files, filter)
		return err
	})
	for _, file := range found {
		files = append(files, kept.File(file))
	}
	return files, err
}

// Append lists a file before it has any chunk, so that a kill leaves none that Remove would miss.
func (k *keptFiles) Append(ctx context.Context, name string, offset int64, parts ...[]byte) error {
	ctx, cancel := context.WithTimeout(ctx, keptWriteLimit)
	defer cancel()
	if offset == 0 {
		empty := bson.M{"$set": bson.M{"size": int64(0)}}
		if _, err := k.files.UpdateByID(ctx, name, empty, options.UpdateOne().SetUpsert(true)); err != nil {
			return err
		}
	}
	var chunks []keptChunk
	for data := range slices.Chunk(slices.Concat(parts...), keptChunkSize) {
		end := offset + int64(len(data))
		chunks = append(chunks, keptChunk{ID: keptChunkID(name, end), Start: offset, Data: data})
		offset = end
	}
	if len(chunks) == 0 {
		return nil
	}
	if _, err := k.chunks.InsertMany(ctx, chunks); err != nil {
		return err
	}
	result, err := k.files.UpdateByID(ctx, name, bson.M{"$set": bson.M{"size": offset}})
	if err == nil && result.MatchedCount == 0 {
		return errors.Join(fs.ErrNotExist, k.removeChunks(ctx, name))
	}
	return err
}

func (k *keptFiles) Read(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	end := offset + length
	chunks := k.recentChunk(name, offset, end)
	if chunks == nil && length > 0 {
		ids := bson.M{"$gt": keptChunkID(name, offset), "$lt": keptChunkID(name, end+keptChunkSize)}
		err := k.cluster.retry(ctx, func() (err error) {
			filter := bson.M{"_id": ids, "start": bson.M{"$lt": end}}
			chunks, err = findAll[keptChunk](ctx, k.chunks, filter, options.Find().SetSort(ascending("_id")))
			return err
		})
		if err != nil {
			return nil, err
		}
		k.remember(chunks)
	}
	data := make([]byte, 0, length)
	for _, chunk := range chunks {
		from := offset + int64(len(data)) - chunk.Start
		if from < 0 || from > int64(len(chunk.Data)) {
			break
		}
		data = append(data, chunk.Data[from:min(end-chunk.Start, int64(len(chunk.Data)))]...)
	}
	if int64(len(data)) < length {
		return nil, fs.ErrNotExist
	}
	return data, nil
}

// recentChunk returns the one chunk that has all of a range, or nil.
func (k *keptFiles) recentChunk(name string, offset, end int64) []keptChunk {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, chunk := range k.recent {
		itsEnd := chunk.Start + int64(len(chunk.Data))
		if chunk.Start <= offset && end <= itsEnd && chunk.ID == keptChunkID(name, itsEnd) {
			return []keptChunk{chunk}
		}
	}
	return nil
}

func (k *keptFiles) remember(chunks []keptChunk) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(chunks) > 0 {
		k.recent = append(k.recent, chunks[len(chunks)-1])
	}
	if len(k.recent) > recentChunks {
		k.recent = slices.Delete(k.recent, 0, 1)
	}
}

// Remove deletes the chunks both before the file, in case of a kill, and after it, in case of a writer.
func (k *keptFiles) Remove(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, keptWriteLimit)
	defer cancel()
	if err := k.removeChunks(ctx, name); err != nil {
		return err
	}
	if _, err := k.files.DeleteOne(ctx, bson.M{"_id": name}); err != nil {
		return err
	}
	return k.removeChunks(ctx, name)
}

func (k *keptFiles) removeChunks(ctx context.Context, name string) error {
	_, err := k.chunks.DeleteMany(ctx, bson.M{"_id": within(name+"/", "")})
	return err
}

// Disk counts as free what the server has yet to reuse of its own files.
func (k *keptFiles) Disk(ctx context.Context) (free, total int64, err error) {
	var disk struct {
		Total    float64 `bson:"fsTotalSize"`
		Used     float64 `bson:"fsUsedSize"`
		Reusable float64 `bson:"freeStorageSize"`
	}
	err = k.cluster.db.RunCommand(ctx, bson.D{{Key: "dbStats", Value: 1}, {Key: "freeStorage", Value: 1}}).Decode(&disk)
	if _, isRefused := errors.AsType[mongo.CommandError](err); isRefused || err == nil && disk.Total == 0 {
		// A hosted server may not tell, and then only the budget holds.
		const plenty = 1 << 60
		return plenty, plenty, nil
	}
	return int64(disk.Total - disk.Used + disk.Reusable), int64(disk.Total), err
}
