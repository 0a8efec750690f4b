package kept_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// A holder is one spider's view of a keeper.
type holder struct {
	*testing.T
	keeper  *kept.Keeper
	store   store.Store
	secrets *secret.Sealer
	batches int
}

func newHolder(t *testing.T, storage kept.Storage, budget int64) *holder {
	s, err := sqlite.Open(t.Context(), t.TempDir(), "s")
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, s.Close()) })
	return &holder{T: t, keeper: kept.NewKeeper(storage, budget), store: s}
}

func visitOf(n int) kept.Visit {
	task := spider.Task{URL: fmt.Sprint("http://shop.example/", n), Page: "p"}
	return kept.Visit{ID: state.TaskID(&task, ""), Task: task, URL: task.URL, Status: http.StatusOK}
}

func (h *holder) batch(end kept.Need, put func(*kept.Writer)) {
	h.batches++
	options := kept.WriterOptions{Batch: h.batches, Opened: time.Unix(int64(h.batches), 0), Secrets: h.secrets, OnFailure: func(error) {}}
	w, err := h.keeper.Writer(h.Context(), h.store, options)
	testenv.Check(h, err)
	put(w)
	w.Flush(h.Context())
	testenv.Check(h, h.keeper.SetNeed(h.Context(), h.store, end))
	testenv.Check(h, h.keeper.Tidy(h.Context(), h.store))
	h.keeper.Close(h.Context())
}

// crawl keeps pages of 4 KB, each of which repeats the letter that version gives it.
func (h *holder) crawl(pages int, end kept.Need, version func(n int) byte) {
	h.batch(end, func(w *kept.Writer) {
		for n := range pages {
			visit := visitOf(n)
			visit.Content = uint64(version(n))
			w.Put(h.Context(), visit, &kept.Body{Raw: bytes.Repeat([]byte{version(n)}, 4000)}, nil)
		}
	})
}

func same(int) byte { return 'a' }

func (h *holder) reader() *kept.Reader {
	r, err := h.keeper.Reader(h.Context(), h.store, kept.ReaderOptions{Secrets: h.secrets, MaxBody: 1 << 20})
	testenv.Check(h, err)
	return r
}

// letters has the first of each page, newest first.
func (h *holder) letters() (letters string) {
	for page, err := range h.reader().Scan(h.Context(), "p") {
		testenv.Check(h, err)
		letters += string(page.Response.Body[:1])
	}
	return letters
}

func sizeOf(t *testing.T, storage kept.Storage) (size int64) {
	files, err := storage.List(context.Background(), "")
	testenv.Check(t, err)
	for _, file := range files {
		size += file.Size
	}
	return size
}

func TestRoomIsTakenFromThoseWhoNeedItLeast(t *testing.T) {
	const budget = 1 << 20
	folder := kept.Folder(t.TempDir())
	held := newHolder(t, folder, budget)
	done := newHolder(t, folder, budget)
	running := newHolder(t, folder, budget)
	held.crawl(100, kept.NeedMost, same)
	done.crawl(100, kept.NeedLittle, same)
	running.crawl(100, kept.NeedLittle, same)
	testenv.Equal(t, []int{len(held.letters()), len(running.letters())}, []int{100, 100})
	testenv.Equal(t, len(done.letters()) < 60, true)

	running.crawl(1000, kept.NeedLittle, func(int) byte { return 'b' })
	testenv.Equal(t, len(held.letters()), 100)
	testenv.Equal(t, sizeOf(t, folder) <= budget, true)
}

type fullDisk struct{ kept.Folder }

func (fullDisk) Disk(context.Context) (free, total int64, err error) { return 1 << 30, 100 << 30, nil }

func TestNothingIsKeptOnADiskThatIsNearlyFull(t *testing.T) {
	disk := fullDisk{kept.Folder(t.TempDir())}
	newHolder(t, disk, 1<<30).crawl(10, kept.NeedLittle, same)
	testenv.Equal(t, sizeOf(t, disk), 0)
}

func TestReplacedPagesGiveTheirRoomBack(t *testing.T) {
	folder := kept.Folder(t.TempDir())
	h := newHolder(t, folder, 1<<30)
	for week := range byte(12) {
		h.crawl(8, kept.NeedLittle, func(n int) byte { return 'a' + min(week, byte(2*n)) })
	}
	testenv.Equal(t, h.letters(), "llkigeca")
	testenv.Equal(t, sizeOf(t, folder) < 2*8*4300, true)
}

func TestADamagedPageIsMissing(t *testing.T) {
	dir := t.TempDir()
	h := newHolder(t, kept.Folder(dir), 1<<30)
	h.crawl(3, kept.NeedLittle, func(n int) byte { return 'a' + byte(n) })
	files, _ := filepath.Glob(dir + "/*/*.pages")
	content, err := os.ReadFile(files[0])
	testenv.Check(t, err)
	content[len(content)/2]++
	testenv.Check(t, os.WriteFile(files[0], content, 0o600))
	testenv.Equal(t, h.letters(), "ca")
	testenv.Check(t, os.Truncate(files[0], int64(len(content)-1)))
	testenv.Equal(t, h.letters(), "a")
}

func TestNoSecretOrCookieIsStored(t *testing.T) {
	dir := t.TempDir()
	h := newHolder(t, kept.Folder(dir), 1<<30)
	h.secrets = secret.NewSealer(map[string]string{"KEY": "hush&hush"})
	plain := "hush&hush hush&amp;hush ${KEY} biscuit123"
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(plain))
	testenv.Check(t, zipper.Close())
	visit := visitOf(1)
	visit.Task.Header = map[string]string{"X-Own": "private"}
	visit.Header = http.Header{"Set-Cookie": {"a=private"}, "X-Echo": {"hush&hush biscuit123"}}
	body := &kept.Body{Raw: zipped.Bytes(), Codings: []string{"gzip"}, Plain: func() ([]byte, error) { return []byte(plain), nil }}
	h.batch(kept.NeedLittle, func(w *kept.Writer) {
		w.Put(t.Context(), visit, body, []*http.Cookie{{Name: "sid", Value: "biscuit123"}})
	})

	files, _ := filepath.Glob(dir + "/*/*.pages")
	stored, err := os.ReadFile(files[0])
	testenv.Check(t, err)
	for _, text := range []string{"hush", "private", "biscuit", zipped.String()} {
		testenv.Equal(t, strings.Contains(string(stored), text), false)
	}
	info, err := os.Stat(files[0])
	testenv.Check(t, err)
	testenv.Equal(t, info.Mode().Perm(), 0o600)
	page, err := h.reader().Get(t.Context(), visit.ID.Request())
	testenv.Check(t, err)
	testenv.Equal(t, string(page.Response.Body), "hush&hush hush&amp;hush ${KEY} xCOOKIExxC")

	h.secrets = secret.NewSealer(map[string]string{"KEY": "other-key"})
	testenv.Equal(t, h.letters(), "")
}
