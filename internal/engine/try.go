package engine

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// A Trial is what one page would give a batch.
type Trial struct {
	Task   spider.Task
	URL    string // after redirects
	Status int
	Text   string // the page's source, rendered if its rule says so
	// Saved is the answer as a file that Try reads alike. It is nil if there was no answer.
	Saved []byte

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

// A trier fetches and reads single pages for a job, with no store.
type trier struct {
	job        *Job
	downloader *download.Downloader
	extractor  *extract.Extractor
	secrets    *secret.Set
}

func newTrier(name string, job *Job) (*trier, error) {
	if err := job.validate(); err != nil {
		return nil, err
	}
	options := job.downloadOptions(name, 0)
	downloader, err := download.New(options)
	return &trier{job, downloader, extract.New(job.extractOptions(name, 0)), options.Client.Secrets}, err
}

// Try fetches and parses one page as a batch of the named spider would, and
// stores nothing. A task without a URL stands for the spider's first. With saved
// set, that is the page and no request is made. After an error the trial holds
// what was known by then.
func Try(ctx context.Context, name string, job *Job, wanted spider.Task, saved []byte) (trial Trial, err error) {
	t, err := newTrier(name, job)
	if err != nil {
		return trial, err
	}
	defer t.downloader.Close()
	if saved == nil {
		if err := t.downloader.EnsureLogin(ctx); err != nil {
			return trial, err
		}
	}
	task, err := t.prepare(ctx, wanted)
	if err != nil {
		return trial, err
	}

	var page *spider.Response
	if saved == nil {
		page, err = t.fetch(ctx, task)
	} else {
		page = &spider.Response{Task: task.Task, URL: task.URL, Status: http.StatusOK, Header: http.Header{}, Body: saved, Encoding: job.Encoding}
		task.Render = false
	}
	trial.Task = task.Task
	if page == nil {
		return trial, err
	}
	if err == nil {
		err = t.read(ctx, task, page, &trial)
	}
	t.addPage(&trial, page)
	return trial, err
}

// TryKept is like Try for a kept page, and makes no request.
func TryKept(ctx context.Context, name string, job *Job, page *kept.Page) (trial Trial, err error) {
	t, err := newTrier(name, job)
	if err != nil {
		return trial, err
	}
	defer t.downloader.Close()
	task := &state.Task{Task: page.Task, ID: page.ID, Depth: page.Depth, Trust: page.Trust}
	page.Response.Task = page.Task
	trial.Task = page.Task
	err = t.read(template.WithOpened(ctx, page.Opened), task, page.Response, &trial)
	t.addPage(&trial, page.Response)
	return trial, err
}

func (t *trier) addPage(trial *Trial, page *spider.Response) {
	trial.URL = page.URL
	trial.Status = page.Status
	trial.Text = t.secrets.Mask(page.Text())
	trial.Saved = []byte(t.secrets.Mask(savedForm(page)))
}

// TryMerged is like Try, but also follows the first link that completes an item, as `merge` does, and so gives that item.
func TryMerged(ctx context.Context, name string, job *Job, wanted spider.Task) (Trial, error) {
	const longestChain = 5
	trial, err := Try(ctx, name, job, wanted, nil)
	last := trial
	for range longestChain {
		at := slices.IndexFunc(last.Links, func(link TrialLink) bool { return link.Partial != nil && link.Left == "" })
		if err != nil || at < 0 {
			break
		}
		link := last.Links[at].Task
		link.Untrusted = wanted.Untrusted || spider.Host(link.URL) != spider.Host(trial.Task.URL)
		last, err = Try(ctx, name, job, link, nil)
		trial.Items = append(trial.Items, last.Items...)
		trial.Notes = append(trial.Notes, last.Notes...)
	}
	return trial, err
}

// savedForm gives text a byte order mark, which says UTF-8 whatever the page's own label says.
// A file such as a PDF, or a page that could not be decoded, keeps its bytes.
func savedForm(page *spider.Response) string {
	text := page.Text()
	if text == "" || !strings.HasPrefix(http.DetectContentType(page.Body), "text/") {
		return string(page.Body)
	}
	return "\uFEFF" + text
}

// prepare makes a task as a batch would claim it.
func (t *trier) prepare(ctx context.Context, wanted spider.Task) (*state.Task, error) {
	if wanted.URL == "" {
		first, err := t.firstOfSource(ctx)
		if err != nil {
			return nil, err
		}
		first.Fields = first.Fields.Merge(wanted.Fields)
		first.Page = cmp.Or(wanted.Page, first.Page)
		wanted = first
	}
	task, _ := state.NewFirstTask(wanted, t.secrets)
	if task.Invalid != "" {
		return nil, errors.New(task.Invalid)
	}
	if preparer, ok := t.job.Spider.(spider.Preparer); ok {
		preparer.Prepare(&task.Task)
	}
	return task, nil
}

// fetch returns the page even with an error, if the site gave one.
func (t *trier) fetch(ctx context.Context, task *state.Task) (*spider.Response, error) {
	request := t.downloader.NewRequest(&task.Task, task.Trust, 1)
	response, err := t.downloader.Follow(ctx, request, download.Crawling)
	if err != nil {
		return nil, err
	}
	page, err := t.downloader.Page(ctx, &task.Task, response)
	switch {
	case !response.OK():
		return page, download.StatusError(response)
	case err == nil && task.Render:
		err = t.downloader.Render(ctx, request, page)
	}
	return page, err
}

// read puts the page's items, links and notes in the trial.
func (t *trier) read(ctx context.Context, task *state.Task, page *spider.Response, trial *Trial) error {
	page.Explain = true
	result, err := t.extractor.Parse(ctx, task, page)
	trial.Notes = result.Notes
	if err != nil {
		return err
	}
	trial.Links = t.trialLinks(task, page.URL, result.Tasks)
	if result.Empty {
		for i := range result.Items {
			result.Items[i].Drop = extract.EmptyPage
		}
	}
	items, err := t.extractor.Items(ctx, task, page.URL, result.Items)
	trial.Items = trialItems(items)
	return err
}

func trialItems(items []state.ScrapedItem) (tried []TrialItem) {
	stored := map[store.ItemID]bool{}
	for _, item := range items {
		if item.Drop == "" && stored[item.Row.ID] {
			item.Drop = state.DropDuplicate
		} else if item.Drop == "" {
			stored[item.Row.ID] = true
		}
		_, _, key := item.Row.ID.Parts()
		tried = append(tried, TrialItem{Source: item.Source, Key: key, Drop: item.Drop, Fields: item.Fields})
	}
	return tried
}

func (t *trier) trialLinks(task *state.Task, pageURL string, links []spider.Task) (tried []TrialLink) {
	seen := map[store.TaskID]bool{task.ID: true}
	for _, link := range links {
		id := state.LinkID(&link)
		if seen[id] {
			continue
		}
		seen[id] = true
		left := link.Invalid
		_, near := isNear(task, pageURL, link.URL, t.job.AllowHosts)
		if !near && !slices.Contains(t.job.NamedHosts, spider.Host(link.URL)) {
			left = "its host is not that of a first task; list it in allow_hosts to follow it"
		}
		tried = append(tried, TrialLink{Task: link, Left: left})
	}
	return tried
}
