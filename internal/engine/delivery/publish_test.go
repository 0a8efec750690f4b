package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/engine/delivery"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
)

// A mirror describes each publication that it gets in full. It fails on the keys in
// failing, where "last" stands for the last delivery, and rejects the key in rejecting.
type mirror struct {
	mirrored     time.Time
	failing      []string
	rejecting    string
	keys         map[string]bool
	publications []string
}

func (m *mirror) Subscribe(context.Context, extensions.Stream) (extensions.Subscription, error) {
	return extensions.Subscription{Kinds: []extensions.Kind{extensions.ItemScraped}, WhenDone: true, Mirror: true, Mirrored: m.mirrored}, nil
}

func (m *mirror) Receive(_ context.Context, d *extensions.Delivery) error {
	if d.Publication.Offset == 0 {
		m.keys = map[string]bool{}
	}
	if d.Publication.Offset != int64(len(m.keys)) {
		return errors.New("a wrong offset")
	}
	for _, signal := range d.Signals {
		if slices.Contains(m.failing, signal.Item.Key) {
			return errors.New("a bad item")
		}
		if signal.Item.Key == m.rejecting {
			d.Reject(signal.Item, "too\n\x1blong")
		}
		m.keys[signal.Item.Key] = true
	}
	if !d.Publication.Last {
		return nil
	}
	if slices.Contains(m.failing, "last") {
		return errors.New("cannot finish")
	}
	m.mirrored = d.Publication.Time
	m.publications = append(m.publications, fmt.Sprint(d.Publication.Whole, slices.Sorted(maps.Keys(m.keys))))
	return nil
}

// A mirrored crawl lists items on one page, and feeds its mirror only on request.
type mirrored struct {
	*crawltest.Suite
	*mirror
	crawl *crawltest.Crawl
	feed  *delivery.Feed
}

func newMirrored(s *crawltest.Suite, settings string) *mirrored {
	m := &mirrored{Suite: s, mirror: &mirror{}}
	m.crawl = s.Crawl(s.Site(nil), settings+"\nkey = ['sku']\ntasks.urls = ['SITE/']\n"+crawltest.SKUs)
	m.feed = &delivery.Feed{Name: "mirror", Subscriber: m.mirror, Journal: state.NewJournal(s.Store)}
	m.steps()
	return m
}

// run crawls a list that has an item for each letter.
func (m *mirrored) run(letters string) {
	var page strings.Builder
	for _, letter := range letters {
		crawltest.Writef(&page, "<li id=%c>x", letter)
	}
	m.crawl.Site.Set("/", page.String())
	m.crawl.Run()
}

func (m *mirrored) steps() delivery.Cursor {
	for range 60 {
		_, _ = m.feed.Step(m.Context()) // the cursor keeps the failure
	}
	cursor, err := m.feed.Journal.OpenCursor(m.Context(), "mirror")
	testenv.Check(m, err)
	return cursor
}

func TestPublications(t *testing.T) { crawltest.OnEachStore(t, publications) }

var publications = map[string]func(*crawltest.Suite){
	"a mirror that is behind gets only the newest done batch": func(s *crawltest.Suite) {
		m := newMirrored(s, "")
		m.run("abcde")
		m.run("bcdef")
		m.run("z")
		m.steps()
		testenv.Equal(s, m.publications, []string{"true [b c d e f]"})
	},

	"an incremental spider sends what is new, unless the mirror lacks something": func(s *crawltest.Suite) {
		m := newMirrored(s, "mode = 'incremental'")
		m.run("ab")
		m.steps()
		m.run("bc")
		m.steps()
		m.run("cd")
		m.run("de")
		m.steps()
		testenv.Equal(s, m.publications, []string{"true [a b]", "false [c]", "true [a b c d e]"})
	},

	"a rejection stands until a whole publication has ended": func(s *crawltest.Suite) {
		m := newMirrored(s, "mode = 'incremental'")
		m.rejecting = "a"
		m.run("ab")
		testenv.Equal(s, m.steps().Rejections, "s a: too long")
		m.rejecting = ""
		m.failing = []string{"last"}
		m.run("bc")
		testenv.Equal(s, m.steps().Rejected, 1)
		m.failing = nil
		testenv.Equal(s, m.steps().Rejected, 0)
		testenv.Equal(s, m.publications, []string{"true [a b]", "true [a b c]"})
	},

	"bad items deep in a publication are singled out, and can all be skipped": func(s *crawltest.Suite) {
		m := newMirrored(s, "")
		m.failing = []string{"n", "y"}
		m.run("abcdefghijklmnopqrstuvwxyz")
		for _, key := range m.failing {
			stuck := m.steps()
			testenv.Contains(s, stuck.Stuck, "(s "+key+")")
			skipping := stuck
			skipping.SkipStuck()
			testenv.Check(s, m.feed.Journal.MoveCursor(s.Context(), "mirror", stuck, skipping))
		}
		cursor := m.steps()
		testenv.Equal(s, cursor, delivery.Cursor{Position: cursor.Position, Rejected: 2, Rejections: "s n: it was skipped\ns y: it was skipped"})
		testenv.Equal(s, len(m.keys), 24)
	},

	"a run ends although a mirror can never finish": func(s *crawltest.Suite) {
		m := newMirrored(s, "")
		m.failing = []string{"last"}
		m.crawl.Job.Subscribers["mirror"] = m.mirror
		m.crawl.Job.Patience = 4 * time.Second
		m.run("ab")
		testenv.Contains(s, m.steps().Error, "cannot finish")
	},
}
