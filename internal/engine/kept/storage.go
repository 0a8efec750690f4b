// Package kept keeps the bodies of a spider's newest pages, so that they can be read again
// without asking the site. They are a cache and never the truth: one that is missing or
// damaged is reported as missing, and no failure here ends a crawl.
//
// A spider's pages lie in segments. A segment is a file of records and a file that indexes
// them, and both only grow. Room is made by deleting whole segments.
package kept

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/batch/store"
)

// A Storage holds files that are only appended to. A name is a folder, a slash and a base name.
// Its methods are safe for concurrent use, and leave nothing open.
type Storage interface {
	// List returns the files of one folder, or of all for "".
	List(ctx context.Context, folder string) ([]File, error)
	// Append writes at offset, which is the file's size. An offset of 0 makes the file. With
	// any other, the error is fs.ErrNotExist if the file has been removed.
	Append(ctx context.Context, name string, offset int64, parts ...[]byte) error
	// Read returns length bytes, or an error that is fs.ErrNotExist if the file lacks some.
	Read(ctx context.Context, name string, offset, length int64) ([]byte, error)
	// Remove does nothing for a file that is gone.
	Remove(ctx context.Context, name string) error
	// Disk returns the free and the total bytes of the disk that holds the files.
	Disk(ctx context.Context) (free, total int64, err error)
}

// A File is one of a Storage's.
type File struct {
	Name string
	Size int64
}

// The two files of a segment.
const (
	recordsExtension = ".pages"
	indexExtension   = ".index"
)

// folderOf goes by the store's id, so pages follow a renamed spider, and one that starts afresh has none.
func folderOf(s store.Store) string { return fmt.Sprintf("%016x", xxh3.HashString(s.Stream().Store)) }

// A segment is a run of records that one worker wrote. Segments sort by name from the oldest to the newest.
type segment struct {
	// name is that of its files, without their extensions.
	name string
	// opened is when its batch opened, in Unix milliseconds, and created is in Unix nanoseconds.
	opened, created    int64
	records, indexSize int64 // in bytes
}

func newSegment(folder string, opened, created int64) segment {
	name := fmt.Sprintf("%s/%012x-%016x-%s", folder, opened, created, strings.ToLower(rand.Text()[:6]))
	return segment{name: name, opened: opened, created: created}
}

func (s segment) size() int64 { return s.records + s.indexSize }

func (s segment) remove(ctx context.Context, storage Storage) error {
	return errors.Join(storage.Remove(ctx, s.name+indexExtension), storage.Remove(ctx, s.name+recordsExtension))
}

// A Need says how much a spider would miss its pages. It is stored as an empty file of this name.
type Need string

// The needs, from the least.
const (
	NeedLittle  Need = ""        // The newest batch is done.
	NeedRunning Need = "running" // A batch may yet be held.
	NeedMost    Need = "needed"  // A batch is held or stopped, or is reading the pages.
)

// needLapse is how long after its last page a spider's need counts. It may have left the config.
const needLapse = 30 * 24 * time.Hour

// A holding is all that one spider has.
type holding struct {
	folder   string
	need     Need
	segments []segment // oldest first
	bytes    int64
}

// holdingsOf sorts files by their spider. It passes over those that are not its own.
func holdingsOf(files []File) map[string]*holding {
	holdings := map[string]*holding{}
	segments := map[string]segment{}
	for _, file := range files {
		folder, base := path.Split(file.Name)
		folder = path.Clean(folder)
		if holdings[folder] == nil {
			holdings[folder] = &holding{folder: folder}
		}
		if need := Need(base); need == NeedMost || need == NeedRunning && holdings[folder].need == NeedLittle {
			holdings[folder].need = need
		}
		addToSegment(segments, file)
	}
	for _, name := range slices.Sorted(maps.Keys(segments)) {
		h := holdings[path.Dir(name)]
		h.segments = append(h.segments, segments[name])
		h.bytes += segments[name].size()
	}
	return holdings
}

func addToSegment(segments map[string]segment, file File) {
	extension := path.Ext(file.Name)
	name := strings.TrimSuffix(file.Name, extension)
	s, isKnown := segments[name]
	if !isKnown {
		s.name = name
		if _, err := fmt.Sscanf(path.Base(name), "%x-%x-", &s.opened, &s.created); err != nil {
			return
		}
	}
	switch extension {
	case recordsExtension:
		s.records = file.Size
	case indexExtension:
		s.indexSize = file.Size
	default:
		return
	}
	segments[name] = s
}

func readHolding(ctx context.Context, storage Storage, folder string) (*holding, error) {
	files, err := storage.List(ctx, folder)
	return cmp.Or(holdingsOf(files)[folder], &holding{folder: folder}), err
}

// SetNeed records how much a spider needs its pages. NeedRunning does not replace NeedMost.
func (k *Keeper) SetNeed(ctx context.Context, s store.Store, need Need) error {
	h, err := readHolding(ctx, k.storage, folderOf(s))
	if err != nil || h.need == need || h.need == NeedMost && need == NeedRunning {
		return err
	}
	if need != NeedLittle {
		return k.storage.Append(ctx, h.folder+"/"+string(need), 0)
	}
	return errors.Join(k.storage.Remove(ctx, h.folder+"/"+string(NeedRunning)), k.storage.Remove(ctx, h.folder+"/"+string(NeedMost)))
}

// Discard deletes all of a spider's pages.
func (k *Keeper) Discard(ctx context.Context, s store.Store) error {
	files, err := k.storage.List(ctx, folderOf(s))
	for _, file := range files {
		err = errors.Join(err, k.storage.Remove(ctx, file.Name))
	}
	return err
}
