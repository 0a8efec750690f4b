package batch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// A Trial is what one page would give a batch.
type Trial struct {
	Task   spider.Task
	URL    string // after redirects
	Status int
	Text   string // the page's source, rendered if its rule says so

	Items []TrialItem
	Links []TrialLink
	Notes []spider.Note
}

// A TrialItem has been through the pipeline. Drop is why it would not be stored.
type TrialItem struct {
	Source, Key, Drop string
	Fields            spider.Fields
}

// A TrialLink would be followed unless Left says why not.
type TrialLink struct {
	spider.Task
	Left string
}

// Try fetches and parses one page as a batch of the named spider would, and
// stores nothing. A task without a URL stands for the spider's first. With saved
// set, that is the page and no request is made. After an error the trial holds
// what was known by then.
func Try(ctx context.Context, name string, job *Job, wanted spider.Task, saved []byte) (trial Trial, err error) {
	if err := job.validate(); err != nil {
		return trial, err
	}
	c, err := newCrawler(job, Record{Spider: name})
	if err != nil {
		return trial, err
	}
	defer c.client.Close()
	if saved == nil {
		if _, err := c.login(ctx, 0); err != nil {
			return trial, err
		}
	}
	if wanted.URL == "" {
		if wanted, err = c.firstOfSource(ctx, wanted); err != nil {
			return trial, err
		}
	}
	t := &task{}
	if t.queued, t.row = firstTask(wanted, c.secrets); t.Task.Invalid != "" {
		return trial, errors.New(t.Task.Invalid)
	}
	if preparer, ok := job.Spider.(spider.Preparer); ok {
		preparer.Prepare(&t.Task)
	}

	page := &spider.Response{Task: t.Task, URL: t.Task.URL, Status: http.StatusOK, Header: http.Header{}, Body: saved, Encoding: job.Encoding}
	if saved == nil {
		page, err = c.fetchOnce(ctx, t)
	} else {
		t.Task.Render = false
	}
	if trial.Task = t.Task; page == nil {
		return trial, err
	}
	var result spider.Result
	if err == nil {
		result, err = c.parse(ctx, t, page)
	}
	if trial.URL, trial.Status, trial.Text, trial.Notes = page.URL, page.Status, c.secrets.Mask(page.Text()), result.Notes; err != nil {
		return trial, err
	}
	return trial, c.sortOut(ctx, t, result, &trial)
}

// ScopedTask returns a task for Try at a URL that somebody other than the
// spider's author chose. It refuses a host that the spider would not visit, and
// gives a host no more than a link to it would.
func ScopedTask(ctx context.Context, store Store, job *Job, url string) (task spider.Task, err error) {
	if task.URL, err = spider.NormalizeURL(url); err != nil {
		return task, err
	}
	host := spider.Host(task.URL)
	if slices.Contains(job.NamedHosts, host) {
		return task, nil
	}
	var trust fetch.Trust
	known, err := read(ctx, store, func(r Reader) (known bool, err error) {
		newest, err := getRecord(r, Newest)
		if err == nil {
			trust, known, err = getValue[fetch.Trust](r, newest.Number, hostPrefix+host)
		}
		return known, ignoreNoBatch(err)
	})
	if task.Untrusted = trust&fetch.Own != fetch.Own; err != nil || known || fetch.HostPatterns(job.AllowHosts).Match(host) {
		return task, err
	}
	// Before the first batch only the source knows a host.
	c, err := newCrawler(job, Record{})
	if err != nil {
		return task, err
	}
	defer c.client.Close()
	first, err := c.firstOfSource(ctx, spider.Task{})
	if first.URL, _ = spider.NormalizeURL(first.URL); err != nil || spider.Host(first.URL) != host {
		return task, fmt.Errorf("%s is not the host of a first task that is known so far, nor in allow_hosts", host)
	}
	task.Untrusted = first.Untrusted
	return task, nil
}

func (c *crawler) fetchOnce(ctx context.Context, t *task) (*spider.Response, error) {
	request := t.request()
	request.Edit = c.middleware(t)
	response, err := fetch.Follow(ctx, request, c.sendIfAllowed)
	if err != nil {
		return nil, err
	}
	page, err := c.unpack(ctx, t, response)
	if !response.OK() {
		err = fetch.StatusError(response.Status)
	}
	return page, err
}

func (c *crawler) sortOut(ctx context.Context, t *task, result spider.Result, trial *Trial) error {
	items, err := c.scrape(ctx, t, trial.URL, result.Items)
	stored := map[ItemID]bool{}
	for _, item := range items {
		if item.drop == "" {
			if stored[item.row.ID] {
				item.drop = DropDuplicate
			}
			stored[item.row.ID] = true
		}
		_, _, key := item.row.ID.Parts()
		trial.Items = append(trial.Items, TrialItem{Source: item.source, Key: key, Drop: item.drop, Fields: item.fields})
	}
	seen := map[TaskID]bool{t.row.ID: true}
	for _, link := range result.Tasks {
		if id := linkID(&link); !seen[id] {
			seen[id] = true
			left := link.Invalid
			if _, near := c.near(t, trial.URL, link.URL); !near && !slices.Contains(c.job.NamedHosts, spider.Host(link.URL)) {
				left = "its host is not that of a first task; list it in allow_hosts to follow it"
			}
			trial.Links = append(trial.Links, TrialLink{Task: link, Left: left})
		}
	}
	return err
}

// A firstOnly queue takes one task and refuses all else, so that a source which
// removes what is stored removes nothing.
type firstOnly struct {
	spider.Fetcher
	task *spider.Task
}

var errEnough = errors.New("one task is enough")

func (q *firstOnly) Add(task spider.Task) error {
	if q.task == nil {
		q.task = &task
	}
	return errEnough
}

func (q *firstOnly) Flush() error { return errEnough }

func (c *crawler) firstOfSource(ctx context.Context, wanted spider.Task) (spider.Task, error) {
	queue := &firstOnly{Fetcher: c}
	err := safely(func() error { return c.job.Spider.Start(ctx, queue) })
	if queue.task == nil {
		if err == nil || errors.Is(err, errEnough) {
			err = errors.New("the task source gives no task")
		}
		return wanted, err
	}
	if queue.task.Fields = queue.task.Fields.Merge(wanted.Fields); wanted.Page != "" {
		queue.task.Page = wanted.Page
	}
	return *queue.task, nil
}
