package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/base/duration"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/files"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

const (
	// DefaultMaxFile bounds one download.
	DefaultMaxFile = 4 << 30
	// filesAtOnce is how many of one page's files are downloaded side by side.
	filesAtOnce = 4
	// mostRemembered bounds the URLs that a worker knows to have been checked in this batch.
	mostRemembered = 100_000
)

// A fileError says that a page's items lack a file which a retry may get.
type fileError struct{ error }

// A fileFetcher downloads the files of a page's items within the page's visit, so that they are stored before its commit.
type fileFetcher struct {
	job        *Job
	store      store.Store
	batch      int
	downloader *download.Downloader

	tidied   sync.Once
	fetching singleflight.Group
	mu       sync.Mutex
	checked  map[string]bool
}

// A fileResult may have both: the earlier file stands while a new one cannot be had.
type fileResult struct {
	file *state.File
	err  error
}

// fill returns the items with their files. A file that is gone or not allowed gives a note, and any other failure a fileError.
func (f *fileFetcher) fill(ctx context.Context, v *visit, items []spider.Item) (_ []spider.Item, notes []spider.Note, err error) {
	var urls []string
	for _, item := range items {
		if item.Drop == "" && f.job.Files != nil {
			spider.ReplaceFiles(item.Fields, func(url string) spider.Fields {
				urls = append(urls, url)
				return ""
			})
		}
	}
	if len(urls) == 0 {
		return items, nil, nil
	}
	f.tidied.Do(func() { files.Tidy(f.job.Files) })
	slices.Sort(urls)
	urls = slices.Compact(urls)
	results := make([]fileResult, len(urls))
	var downloads errgroup.Group
	downloads.SetLimit(filesAtOnce)
	for i, url := range urls {
		downloads.Go(func() error {
			results[i] = f.get(ctx, v, url)
			return crawlEnder(results[i].err)
		})
	}
	if ender := downloads.Wait(); ender != nil {
		return nil, nil, errors.Join(storeErrorOf(results), ender)
	}
	values := map[string]spider.Fields{}
	for i, url := range urls {
		cause := results[i].err
		values[url] = fileValue(url, results[i].file)
		_, isSkipped := errors.AsType[download.SkipError](cause)
		switch detail := fmt.Sprintf("the file %s: %v", secret.Address(url), cause); {
		case isSkipped || errors.Is(cause, spider.ErrGone) || errors.Is(cause, fetch.ErrFileTooLarge):
			values[url] = fileValue(url, nil)
			notes = []spider.Note{{Field: "files", Problem: "not downloaded", Detail: detail}}
		case cause != nil:
			err = fileError{errors.New(detail)}
		}
	}
	items = slices.Clone(items) // The page cache holds them too.
	for i := range items {
		items[i].Fields = spider.ReplaceFiles(items[i].Fields, func(url string) spider.Fields { return values[url] })
	}
	return items, notes, err
}

// storeErrorOf keeps the mark that crawlEnder takes off such an error.
func storeErrorOf(results []fileResult) error {
	for _, result := range results {
		if failure, isOfStore := errors.AsType[storeError](result.err); isOfStore {
			return failure
		}
	}
	return nil
}

func fileValue(url string, file *state.File) spider.Fields {
	url = spider.WithoutSessionID(url)
	if file == nil {
		return spider.NewFields("url", url, "name", nil, "path", nil, "sha256", nil, "size", nil)
	}
	return spider.NewFields("url", url, "name", file.Name, "path", files.Path(file.SHA256), "sha256", file.SHA256, "size", file.Size)
}

func (f *fileFetcher) get(ctx context.Context, v *visit, url string) fileResult {
	link := spider.Task{URL: url, Page: v.task.Page}
	if err := state.Normalize(&link, v.url, nil); err != nil {
		return fileResult{err: download.SkipError("it is not an http or https URL")}
	}
	trust, isInScope := isNear(v.task.Task, v.url, link.URL, f.job.AllowHosts)
	if !isInScope && !slices.Contains(f.job.NamedHosts, spider.Host(link.URL)) {
		return fileResult{err: download.SkipError("its host is not the page's; list it in allow_hosts to download it")}
	}
	link.Referer = fetch.ShortReferer(v.url, &link)
	key := spider.WithoutSessionID(link.URL)
	result, _, _ := f.fetching.Do(key, func() (any, error) {
		return f.refresh(ctx, v, key, f.downloader.NewRequest(&link, trust, 1)), nil
	})
	return result.(fileResult)
}

// isChecked reports whether the site has been asked for a file in this batch, and with mark notes that it now has.
func (f *fileFetcher) isChecked(key string, mark bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.checked == nil || len(f.checked) == mostRemembered {
		f.checked = map[string]bool{}
	}
	if mark {
		f.checked[key] = true
	}
	return f.checked[key]
}

// refresh asks the site for a file, unless the stored one is known to be current.
func (f *fileFetcher) refresh(ctx context.Context, v *visit, key string, request *fetch.Request) fileResult {
	old, err := state.FindFile(ctx, f.store, key)
	if err != nil {
		return fileResult{err: storeError{err}}
	}
	if old != nil {
		exists, err := f.job.Files.Has(ctx, files.Path(old.SHA256))
		switch hasValidator := old.ETag != "" || old.LastModified != ""; {
		case err != nil:
			return fileResult{old, err}
		case !exists:
			old = nil
		case v.request == nil || old.Batch == f.batch || f.isChecked(key, false) || (v.unchanged && !hasValidator):
			// A file that cannot be checked is taken to be as unchanged as its page.
			return fileResult{file: old}
		default:
			request.IfNoneMatch = old.ETag
			request.IfModifiedSince = old.LastModified
		}
	}
	file, err := f.downloadWithRetries(ctx, request)
	if file == nil {
		f.isChecked(key, err == nil)
		return fileResult{old, err}
	}
	if err := state.PutFile(ctx, f.store, key, file); err != nil {
		return fileResult{err: storeError{err}}
	}
	return fileResult{file: file}
}

func (f *fileFetcher) downloadWithRetries(ctx context.Context, request *fetch.Request) (*state.File, error) {
	// The page itself may have needed no request.
	if err := f.downloader.EnsureLogin(ctx); err != nil {
		return nil, err
	}
	for failures := 1; ; failures++ {
		session := f.downloader.Session(ctx)
		file, err := f.download(ctx, request)
		if !mayPass(err) || crawlEnder(err) != nil || failures > f.job.Retries {
			return file, err
		}
		if errors.Is(err, spider.ErrRetry) {
			if _, err := f.downloader.Unexpected(ctx, session, 0); err != nil {
				return nil, err
			}
		}
		if err := duration.Sleep(ctx, f.downloader.RetryDelay(failures)); err != nil {
			return nil, err
		}
	}
}

var htmlURL = regexp.MustCompile(`(?i)\.[sx]?html?($|\?)`)

// download returns nil and no error if the file has not changed.
func (f *fileFetcher) download(ctx context.Context, request *fetch.Request) (*state.File, error) {
	var draft *files.Draft
	defer func() { draft.Discard() }()
	request.MaxBody = cmp.Or(f.job.MaxFile, DefaultMaxFile)
	request.Sink = func(header http.Header) (_ io.Writer, err error) {
		isPage := strings.HasPrefix(header.Get("Content-Type"), "text/html") && header.Get("Content-Disposition") == ""
		draft.Discard()
		draft, err = files.NewDraft(f.job.Files)
		if isPage && !htmlURL.MatchString(request.URL) {
			return &pageRefuser{to: draft}, err
		}
		return draft, err
	}
	response, err := f.downloader.FollowRedirects(ctx, request)
	if err != nil {
		return nil, err
	}
	defer response.Release()
	if response.Status == http.StatusNotModified && request.IfNoneMatch+request.IfModifiedSince != "" {
		return nil, nil
	}
	if err := f.downloader.StatusError(response); err != nil {
		return nil, err
	}
	if response.Status != http.StatusOK {
		return nil, fetch.Permanent(fmt.Errorf("HTTP %d has no whole file", response.Status))
	}
	file := &state.File{
		Name: files.Name(response.Header, response.URL), Batch: f.batch,
		ETag: response.Header.Get("ETag"), LastModified: response.Header.Get("Last-Modified"),
	}
	if file.SHA256, file.Size, err = draft.Store(ctx, f.job.Files); err != nil {
		return nil, err
	}
	return file, nil
}

// A pageRefuser fails on a body that starts like markup, as a login or error page in place of a file does.
type pageRefuser struct {
	to        io.Writer
	hasLooked bool
}

func (w *pageRefuser) Write(p []byte) (int, error) {
	if start := strings.TrimLeft(string(p[:min(len(p), 512)]), " \t\r\n\uFEFF"); !w.hasLooked && start != "" {
		w.hasLooked = true
		if start[0] == '<' {
			return 0, fmt.Errorf("%w: the site gave an HTML page in place of the file", spider.ErrRetry)
		}
	}
	return w.to.Write(p)
}
