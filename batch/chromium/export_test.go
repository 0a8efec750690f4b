package chromium

import (
	"github.com/chromedp/chromedp"
)

// Kill ends the browser's process as a crash would.
func (b *Browser) Kill() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return chromedp.FromContext(b.running).Browser.Process().Kill()
}
