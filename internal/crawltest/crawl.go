package crawltest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/testenv"
)

// Titles is a page rule that makes an item of each page's h1.
const Titles = "\npages.p.fields.title = 'h1'\n"

// SKUs is a page rule that makes an item of each li.
const SKUs = "pages.p.each = 'li'\npages.p.fields = { sku = '::attr(id)', shop = '::attr(class)', name = '::text' }\n"

// ListAndBooks is a spider that lacks only the rule of its list page.
const ListAndBooks = `tasks = { urls = ['SITE/'], page = 'list' }
key = ['title']
pages.book.fields.title = 'h1'
`

// Counted leaves out the bytes, which no test should have to add up.
func Counted(summary batch.Summary) extensions.Counts {
	summary.Counts.Bytes = 0
	return summary.Counts
}

// A Crawl is one spider, named s, on one store.
type Crawl struct {
	T     testing.TB
	Site  *Site
	Store batch.Store
	Job   *batch.Job
	Dir   string
}

// New configures a spider on a store in memory.
func New(t testing.TB, site *Site, spider string) *Crawl {
	t.Helper()
	store, err := sqlite.OpenMemory(t.Context(), "s")
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, store.Close()) })
	return On(t, store, site, spider)
}

// On configures a spider on a store.
func On(t testing.TB, store batch.Store, site *Site, spider string) *Crawl {
	t.Helper()
	c := &Crawl{T: t, Site: site, Store: store, Dir: t.TempDir()}
	return c.Configure(spider)
}

// Configure takes the keys of the spider's table, in which SITE stands for the
// site's URL. Retries are quick unless it says otherwise.
func (c *Crawl) Configure(spider string) *Crawl {
	c.T.Helper()
	if !strings.Contains(spider, "retry_delay") {
		spider = "retry_delay = '2ms'\n" + spider
	}
	text := "timezone = 'Asia/Shanghai'\n[spiders.s]\n" + strings.ReplaceAll(spider, "SITE", c.Site.URL)
	parsed, err := config.Parse(filepath.Join(c.Dir, "config.toml"), []byte(text))
	testenv.Check(c.T, err)
	a := app.New(parsed, zerolog.Nop())
	c.T.Cleanup(func() { testenv.Check(c.T, a.Close(context.Background())) })
	c.Job, err = a.TrialJob(c.T.Context(), parsed.Spiders[0])
	testenv.Check(c.T, err)
	return c
}

// Write puts a file beside the config, with SITE replaced.
func (c *Crawl) Write(name, content string) *Crawl {
	c.T.Helper()
	testenv.Check(c.T, os.WriteFile(filepath.Join(c.Dir, name), []byte(strings.ReplaceAll(content, "SITE", c.Site.URL)), 0o600))
	return c
}

// Run runs a batch to its end.
func (c *Crawl) Run() batch.Summary {
	c.T.Helper()
	summary, err := batch.Run(c.T.Context(), c.Store, c.Job)
	testenv.Check(c.T, err)
	return summary
}

// Retry reopens the newest batch and runs it to its end.
func (c *Crawl) Retry() batch.Summary {
	c.T.Helper()
	_, err := batch.Retry(c.T.Context(), c.Store)
	testenv.Check(c.T, err)
	return c.Run()
}

// Newest returns the newest batch.
func (c *Crawl) Newest() batch.Record {
	c.T.Helper()
	record, err := batch.Find(c.T.Context(), c.Store, batch.Newest)
	testenv.Check(c.T, err)
	return record
}

func (c *Crawl) anonymous(text string) string { return strings.ReplaceAll(text, c.Site.URL, "SITE") }

// Items returns the fields of the newest batch's items, sorted, with SITE put back.
func (c *Crawl) Items() []string {
	c.T.Helper()
	return c.ItemsOf(c.Newest().Number)
}

// ItemsOf is Items for any batch.
func (c *Crawl) ItemsOf(number int) (items []string) {
	c.T.Helper()
	for item, err := range batch.Items(c.T.Context(), c.Store, number, "") {
		testenv.Check(c.T, err)
		items = append(items, c.anonymous(string(item.Fields)))
	}
	slices.Sort(items)
	return items
}

// Failures returns "URL: error" for each failed task of the newest batch, sorted.
func (c *Crawl) Failures() (failures []string) {
	c.T.Helper()
	for failure, err := range batch.Failures(c.T.Context(), c.Store, c.Newest().Number) {
		testenv.Check(c.T, err)
		failures = append(failures, c.anonymous(failure.URL+": "+failure.Error))
	}
	slices.Sort(failures)
	return failures
}

// Diff returns "change key" for the newest batch against its baseline, sorted.
func (c *Crawl) Diff() (changes []string) {
	c.T.Helper()
	newest := c.Newest()
	for d, err := range batch.Diff(c.T.Context(), c.Store, newest.Baseline, newest, "") {
		testenv.Check(c.T, err)
		changes = append(changes, fmt.Sprint(d.Change, " ", d.Key))
	}
	slices.Sort(changes)
	return changes
}

// A Recorder is a subscriber that keeps what it gets.
type Recorder struct {
	Subscription extensions.Subscription

	mu      sync.Mutex
	signals []extensions.Signal
}

// Record subscribes a recorder to the present job.
func (c *Crawl) Record(subscription extensions.Subscription) *Recorder {
	r := &Recorder{Subscription: subscription}
	c.Job.Subscribers[fmt.Sprint("recorder", len(c.Job.Subscribers))] = r
	return r
}

// Subscribe implements extensions.Selective.
func (r *Recorder) Subscribe(context.Context, extensions.Stream) (extensions.Subscription, error) {
	return r.Subscription, nil
}

// Receive implements extensions.Subscriber.
func (r *Recorder) Receive(_ context.Context, delivery *extensions.Delivery) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.signals = append(r.signals, delivery.Signals...)
	return nil
}

// Signals returns those of the given kinds so far, or all but progress.
func (r *Recorder) Signals(kinds ...extensions.Kind) []extensions.Signal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.signals), func(s extensions.Signal) bool {
		return !slices.Contains(kinds, s.Kind) && (len(kinds) > 0 || s.Kind == extensions.Progress)
	})
}

// Kinds returns the kind of each signal that Signals gives.
func (r *Recorder) Kinds(kinds ...extensions.Kind) (all []extensions.Kind) {
	for _, signal := range r.Signals(kinds...) {
		all = append(all, signal.Kind)
	}
	return all
}
