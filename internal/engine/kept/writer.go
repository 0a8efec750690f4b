package kept

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
)

const (
	// Records gather up to bufferSize. A body of directSize or more is written without being copied.
	bufferSize = 256 << 10
	directSize = 64 << 10
	// failurePause is for how long nothing is kept after a write has failed.
	failurePause = 10 * time.Second
)

// WriterOptions describe the batch that pages are kept for.
type WriterOptions struct {
	Batch   int
	Opened  time.Time
	Secrets *secret.Sealer
	// Reuses says that the batch reads kept pages. None of its spider's then gives way to it,
	// and what it fetches is stored anew, since the kept body may be damaged.
	Reuses bool
	// OnFailure is told why pages are not being kept.
	OnFailure func(error)
}

// A Writer keeps the pages of one worker's batch. Its methods are safe for concurrent use.
type Writer struct {
	options WriterOptions
	// bodies has the bodyKey of each body that earlier batches kept, in order.
	bodies []uint64

	mu          sync.Mutex // guards the rest
	out         appender
	pausedUntil time.Time
}

// Writer starts to keep a batch's pages. Flush it at the end.
func (k *Keeper) Writer(ctx context.Context, s store.Store, options WriterOptions) (*Writer, error) {
	folder := folderOf(s)
	opened := options.Opened.UnixMilli()
	w := &Writer{options: options, out: appender{keeper: k, by: claimant{folder: folder}}}
	w.out.next = func() segment { return newSegment(folder, opened, time.Now().UnixNano()) }
	if options.Reuses {
		return w, k.SetNeed(ctx, s, NeedMost)
	}
	w.out.by.sparedFrom = opened
	earlier, err := readShelf(ctx, k.storage, folder)
	if err != nil {
		return nil, err
	}
	err = earlier.eachEntry(ctx, func(e entry) {
		if e.kind == withBody {
			w.bodies = append(w.bodies, e.bodyKey())
		}
	})
	if err != nil {
		return nil, err
	}
	slices.Sort(w.bodies)
	return w, k.SetNeed(ctx, s, NeedRunning)
}

// A Body is that of an answer. The writer holds on to none of it.
type Body struct {
	// Raw is as it was sent, in the content encodings of Codings.
	Raw     []byte
	Codings []string
	// Plain gives it decompressed. It is called only if there is a secret or a cookie to seek.
	Plain func() ([]byte, error)
}

// Put keeps a visit. Body is nil if there is none, or if the site said that it is unchanged.
// Cookies are those that the page may repeat.
func (w *Writer) Put(ctx context.Context, visit Visit, body *Body, cookies []*http.Cookie) {
	d := &description{
		Visit: withoutCredentials(visit), Variant: variantOf(&visit.Task),
		Batch: w.options.Batch, Opened: w.options.Opened.UnixMilli(), Fetched: time.Now().UnixMilli(),
	}
	e := entry{request: hashRequest(visit.ID.Request()), content: visit.Content, variant: d.Variant, rule: hashRule(visit.Task.Page)}
	e.kind = sharingBody
	hidden := newConcealer(w.options.Secrets, cookies)
	_, isKept := slices.BinarySearch(w.bodies, e.bodyKey())
	var stored []byte
	switch {
	case visit.IsGone || visit.Skipped != "":
		e.kind = withoutPage
	case body != nil && !isKept:
		// A visit whose body cannot be kept is still recorded, so that no older body is taken for it.
		if data, ok := w.storable(d, body, hidden); ok {
			stored = data
			d.HasBody = true
			e.kind = withBody
		}
	}
	head, err := encodeHead(d, stored, hidden)

	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil && time.Now().After(w.pausedUntil) {
		err = w.out.add(ctx, e, head, stored)
	}
	w.note(err)
}

// storable returns what to store for a body, and reports whether it may be kept.
func (w *Writer) storable(d *description, body *Body, hidden *concealer) ([]byte, bool) {
	if int64(len(body.Raw)) > w.out.keeper.budget/2 {
		return nil, false
	}
	d.Codings = body.Codings
	if hidden.isIdle() {
		return body.Raw, true
	}
	plain, err := body.Plain()
	if err != nil || hidesInGzipFile(plain, hidden) {
		return nil, false
	}
	if hidden.isIn(plain) || len(body.Codings) > 0 && hidden.isIn(body.Raw) {
		return hidden.sealBody(d, plain), true
	}
	return body.Raw, true
}

// hidesInGzipFile reports whether a body is itself a gzip file that may hold a secret.
func hidesInGzipFile(plain []byte, hidden *concealer) bool {
	if !bytes.HasPrefix(plain, []byte{0x1f, 0x8b}) {
		return false
	}
	file := fetch.Stored(plain, nil, fetch.DefaultMaxBody)
	defer file.Release()
	unpacked, err := file.Gunzip(plain)
	return err != nil || hidden.isIn(unpacked)
}

// Flush writes what has gathered, so that it outlives the process.
func (w *Writer) Flush(ctx context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.note(w.out.flush(ctx, nil))
}

func (w *Writer) note(err error) {
	if err != nil {
		w.pausedUntil = time.Now().Add(failurePause)
		w.options.OnFailure(err)
	}
}

// An appender writes records to one segment after another.
type appender struct {
	keeper *Keeper
	by     claimant
	next   func() segment

	// to has no name between segments.
	to      segment
	buffer  []byte
	entries []entry // whose offsets count from the start of buffer
}

func (a *appender) add(ctx context.Context, e entry, head, body []byte) error {
	e.offset = uint32(len(a.buffer))
	e.length = uint32(len(head) + len(body))
	a.entries = append(a.entries, e)
	a.buffer = append(a.buffer, head...)
	if len(body) >= directSize {
		return a.flush(ctx, body)
	}
	a.buffer = append(a.buffer, body...)
	if int64(len(a.buffer)) >= min(bufferSize, a.keeper.segmentSize()) {
		return a.flush(ctx, nil)
	}
	return nil
}

// flush writes the buffer and then tail. The buffer is empty afterwards, even after an error.
func (a *appender) flush(ctx context.Context, tail []byte) error {
	if len(a.entries) == 0 {
		return nil
	}
	size := int64(len(a.buffer) + len(tail) + entrySize*len(a.entries))
	err := a.keeper.withRoom(ctx, a.by, size, func() error {
		err := a.write(ctx, tail)
		if errors.Is(err, fs.ErrNotExist) {
			// The segment has been deleted to make room.
			a.to = segment{}
			return a.write(ctx, tail)
		}
		return err
	})
	if err != nil || a.to.size() >= a.keeper.segmentSize() {
		a.to = segment{}
	}
	a.buffer = a.buffer[:0]
	a.entries = a.entries[:0]
	return err
}

// write appends the records before their entries, so that a kill leaves no entry without its record.
func (a *appender) write(ctx context.Context, tail []byte) error {
	if a.to.name == "" {
		a.to = a.next()
	}
	index := make([]byte, 0, entrySize*len(a.entries))
	for _, e := range a.entries {
		e.offset += uint32(a.to.records)
		index = e.appendTo(index)
	}
	storage := a.keeper.storage
	if err := storage.Append(ctx, a.to.name+recordsExtension, a.to.records, a.buffer, tail); err != nil {
		return err
	}
	if err := storage.Append(ctx, a.to.name+indexExtension, a.to.indexSize, index); err != nil {
		return err
	}
	a.to.records += int64(len(a.buffer) + len(tail))
	a.to.indexSize += int64(len(index))
	return nil
}
