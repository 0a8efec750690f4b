// Package chromium renders pages in headless Chromium.
//
// The browser has no network of its own. Each request of a page is handed to the
// crawler, so limits, robots.txt, headers, cookies, proxies and the rule against
// private addresses hold for it as for any other.
package chromium

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/chromedp/chromedp"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/spider"
)

// Tabs is how many pages one browser renders at once.
const Tabs = 4

var executables = []string{
	"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "headless-shell", "microsoft-edge", "msedge",
	"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome", "/Applications/Chromium.app/Contents/MacOS/Chromium",
}

// A Browser is a batch.Browser. Its process starts with the first page, and
// again after a crash.
type Browser struct {
	path string
	tabs chan struct{} // a semaphore of Tabs places

	mu      sync.Mutex
	running context.Context
	stop    func()
}

// New takes the browser's path, or "" to look for one on PATH.
func New(path string) *Browser { return &Browser{path: path, tabs: make(chan struct{}, Tabs)} }

// Path returns the program that would be started.
func (b *Browser) Path() (string, error) {
	if b.path != "" {
		return exec.LookPath(b.path)
	}
	for _, name := range executables {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New(`render needs Chromium or Chrome, and there is none on PATH; install one, or set browser = "/path/to/it"`)
}

// Options are the flags of a browser that reaches nothing by itself. Root cannot
// run the sandbox; everyone else keeps it.
func Options(path string) []chromedp.ExecAllocatorOption {
	return append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1366, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("force-webrtc-ip-handling-policy", "disable_non_proxied_udp"),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-popup-blocking", false), chromedp.Flag("block-new-web-contents", true),
	)
}

// alive reports whether the browser has started and is still connected. The caller holds b.mu.
func (b *Browser) alive() bool {
	if b.running == nil || b.running.Err() != nil {
		return false
	}
	select {
	case <-chromedp.FromContext(b.running).Browser.LostConnection:
		return false
	default:
		return true
	}
}

// process returns the context of a live browser, and starts one if need be.
func (b *Browser) process() (context.Context, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.alive() {
		return b.running, nil
	}
	b.close()
	path, err := b.Path()
	if err != nil {
		return nil, err
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), Options(path)...)
	running, stopBrowser := chromedp.NewContext(allocator, chromedp.WithErrorf(func(string, ...any) {}))
	b.stop = func() {
		stopBrowser()
		stopAllocator()
	}
	if err := chromedp.Do(running); err != nil {
		b.close()
		return nil, fmt.Errorf("start %s: %w", path, err)
	}
	b.running = running
	return running, nil
}

func (b *Browser) close() {
	if b.stop != nil {
		b.stop()
	}
	b.running = nil
	b.stop = nil
}

// Close ends the browser's process, if it has one.
func (b *Browser) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.close()
	return nil
}

// Render implements batch.Browser. Each page gets a profile of its own.
func (b *Browser) Render(ctx context.Context, page *spider.Response, network batch.Network) error {
	select {
	case b.tabs <- struct{}{}:
		defer func() { <-b.tabs }()
	case <-ctx.Done():
		return ctx.Err()
	}
	running, err := b.process()
	if err != nil {
		return err
	}
	inTab, closeTab := chromedp.NewContext(running, chromedp.WithNewBrowserContext())
	defer closeTab()
	t := &tab{page: page, network: network}
	err = t.render(ctx, inTab)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && running.Err() != nil:
		return errors.New("the browser crashed")
	case errors.Is(err, errNoTab):
		_ = b.Close() // The browser hangs. The next page starts another.
	}
	return err
}
