package source

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/robots"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/command/source/sitemap"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// maxSitemaps bounds an index that makes up new ones for ever.
const maxSitemaps = 200_000

func (t *Tasks) compileSitemap(list strict.Value) reader {
	var addresses []address
	for _, value := range list.List() {
		a := t.readAddress(value)
		if text, err := a.fill(context.Background(), a.pattern); err == nil {
			_, err = spider.NormalizeURL(text)
			value.Check(err)
			t.name(value, text, true)
		} else if numberRange.MatchString(a.pattern) {
			value.Errorf("only urls can have a range")
		}
		addresses = append(addresses, a)
	}
	return func(ctx context.Context, to *sink) error {
		var starts []string
		for _, a := range addresses {
			// Only the day can differ from what has been checked.
			text, _ := a.fill(ctx, a.pattern)
			url, _ := spider.NormalizeURL(text)
			starts = append(starts, url)
		}
		w := sitemapWalk{to: to, seen: map[string]bool{}}
		return w.run(ctx, starts)
	}
}

// A sitemapWalk reads sitemaps breadth first, each one once.
type sitemapWalk struct {
	to      *sink
	pending []string
	seen    map[string]bool
}

func (w *sitemapWalk) push(url string) {
	if !w.seen[url] {
		w.seen[url] = true
		w.pending = append(w.pending, url)
	}
}

// run reads the sitemaps that the config names, and all that they lead to. The source
// fails with one of the former. Any other fails alone.
func (w *sitemapWalk) run(ctx context.Context, starts []string) error {
	for _, url := range starts {
		w.push(url)
	}
	named := len(w.pending)
	for i := 0; i < len(w.pending); i++ {
		url := w.pending[i]
		entries, flaw := w.fetch(ctx, url)
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := w.addEntries(url, entries); err != nil {
			return err
		}
		var err error
		switch {
		case len(w.pending) > maxSitemaps:
			err = fatal("there are more than %d sitemaps", maxSitemaps)
		case flaw == nil:
		case i >= named:
			err = w.addUnread(url, flaw)
		case fetch.IsPermanent(flaw):
			err = fatal("%v", flaw)
		default:
			err = flaw
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fetch returns the entries of a robots.txt or a sitemap. With an error, it returns
// those that could be read all the same.
func (w *sitemapWalk) fetch(ctx context.Context, url string) ([]sitemap.Entry, error) {
	page, err := w.to.queue.(spider.Fetcher).Fetch(ctx, spider.Task{URL: url, Untrusted: !w.to.isNamedHost(url)})
	if err != nil {
		return nil, err
	}
	page.Encoding = "" // the spider's is for its pages; a sitemap is UTF-8 unless it says otherwise
	text := page.Text()
	if page.Err() != nil {
		// Only the entries that hold the bad bytes are lost.
		text = strings.ToValidUTF8(string(page.Body), string(utf8.RuneError))
	}
	address := secret.Address(url)
	if strings.HasSuffix(address, "/robots.txt") {
		return sitemapsInRobots(page, text)
	}
	entries, err := sitemap.Parse(page.URL, text)
	if err != nil {
		return entries, fmt.Errorf("%s is %w", address, err)
	}
	return entries, nil
}

func sitemapsInRobots(page *spider.Response, text string) (entries []sitemap.Entry, err error) {
	for _, link := range robots.Parse([]byte(text), "").Sitemaps {
		if url, err := spider.JoinURL(page.URL, link); link != "" && err == nil {
			entries = append(entries, sitemap.Entry{URL: url, IsSitemap: true})
		}
	}
	if len(entries) == 0 {
		return nil, fetch.Permanent(fmt.Errorf("%s names no sitemap", secret.Address(page.URL)))
	}
	return entries, nil
}

func (w *sitemapWalk) addEntries(url string, entries []sitemap.Entry) error {
	for _, entry := range entries {
		r := row{where: url + " row " + strconv.Itoa(entry.Number), url: entry.URL, err: entry.Err}
		if entry.Lastmod != "" {
			r.fields = spider.NewFields("lastmod", entry.Lastmod)
		}
		var err error
		switch {
		case !entry.IsSitemap:
			err = w.to.add(r)
		case entry.Err != nil:
			err = w.addUnread(url, fmt.Errorf("row %d: %w", entry.Number, entry.Err))
		default:
			w.push(entry.URL)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addUnread queues a task that fails in place of a sitemap.
func (w *sitemapWalk) addUnread(url string, cause error) error {
	task := spider.UnreadList(url, cause)
	task.Page = w.to.Page
	task.Untrusted = true
	return w.to.queue.Add(task)
}
