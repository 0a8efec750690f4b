package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// ScopedTask returns a task for Try at a URL that somebody other than the
// spider's author chose. It refuses a host that the spider would not visit, and
// gives a host no more than a link to it would.
func ScopedTask(ctx context.Context, s store.Store, job *Job, url string) (task spider.Task, err error) {
	if task.URL, err = spider.NormalizeURL(url); err != nil {
		return task, err
	}
	host := spider.Host(task.URL)
	if slices.Contains(job.NamedHosts, host) {
		return task, nil
	}
	newest, err := state.Find(ctx, s, state.Newest)
	if state.IgnoreNoBatch(err) != nil {
		return task, err
	}
	trust, found, err := state.FirstHost(ctx, s, newest.Number, host)
	task.Untrusted = trust&fetch.Own != fetch.Own
	if err != nil || found || fetch.HostPatterns(job.AllowHosts).Match(host) {
		return task, err
	}

	// Before the first batch only the source knows a host.
	t, err := newTrier(s.Stream().Spider, job)
	if err != nil {
		return task, err
	}
	defer t.downloader.Close()
	first, sourceErr := t.firstOfSource(ctx)
	firstURL, urlErr := spider.NormalizeURL(first.URL)
	if sourceErr != nil || urlErr != nil || spider.Host(firstURL) != host {
		return task, fmt.Errorf("%s is not the host of a first task that is known so far, nor in allow_hosts", host)
	}
	task.Untrusted = first.Untrusted
	return task, nil
}
