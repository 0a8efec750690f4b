//go:build unix

package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/internal/testenv"
)

// A browser is one tab of a headless Chromium that reaches only loopback.
type browser struct {
	*testing.T
	tab context.Context
}

func newBrowser(t *testing.T) *browser {
	options := append(chromium.Options(testenv.Chromium(t)), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(stop)
	t.Cleanup(closeTab)
	return &browser{t, tab}
}

func (b *browser) open(url string) {
	b.Helper()
	testenv.Check(b, chromedp.Do(b.tab, chromedp.Navigate(url)))
}

// until repeats a script until it gives true, since a page may be loading or changing.
// It passes over a page that press has marked with window.left, which is about to go.
func (b *browser) until(what, script string) {
	b.Helper()
	testenv.Await(b, what, func() bool {
		holds, err := chromedp.Run(b.tab, chromedp.Evaluate[bool](`document.readyState == "complete" && !window.left && `+script))
		return err == nil && holds
	})
}

// await waits for the page to show every text.
func (b *browser) await(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("the page to show %q", text), fmt.Sprintf("document.body.innerText.includes(%q)", text))
	}
}

// press focuses the link or button with a text, and presses Enter.
func (b *browser) press(text string) {
	b.Helper()
	b.until(fmt.Sprintf("a control %q", text), fmt.Sprintf(`[...document.querySelectorAll("a, button")].some(control =>
		control.innerText == %q && (control.focus(), window.left = true))`, text))
	testenv.Check(b, chromedp.Do(b.tab, chromedp.KeyEvent("\r")))
}

// click is press for a button that does not leave the page.
func (b *browser) click(text string) {
	b.Helper()
	b.until(fmt.Sprintf("a button %q", text), fmt.Sprintf(`[...document.querySelectorAll("button")].some(button =>
		button.innerText == %q && (button.click(), true))`, text))
}

func (b *browser) strings(script string) []string {
	b.Helper()
	values, err := chromedp.Run(b.tab, chromedp.Evaluate[[]string](script))
	testenv.Check(b, err)
	return values
}

// charted gives the name and sum of each series that the chart library has drawn.
func (b *browser) charted() []string {
	b.Helper()
	b.until("a chart", "Object.keys(Chart.instances).length > 0")
	return b.strings(`Object.values(Chart.instances)[0].data.datasets.map(s => s.label + " " + s.data.reduce((a, b) => a + b))`)
}

func (b *browser) cells(selector string) string {
	b.Helper()
	return strings.Join(b.strings(fmt.Sprintf("[...document.querySelectorAll(%q)].map(cell => cell.innerText)", selector)), "|")
}
