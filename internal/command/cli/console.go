package cli

import (
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/command/export"
)

// A console is standard error. It masks secrets, and keeps lines above the bar.
type console struct {
	file       *os.File
	isTerminal bool

	mu      sync.Mutex
	secrets []*secret.Set
	bar     *progressbar.ProgressBar
}

func newConsole(file *os.File) *console {
	return &console{file: file, isTerminal: term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"}
}

func (c *console) hide(secrets *secret.Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.secrets = append(c.secrets, secrets)
}

func (c *console) mask(text string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, secrets := range c.secrets {
		text = secrets.Mask(text)
	}
	return text
}

// Write takes whole lines.
func (c *console) Write(lines []byte) (int, error) {
	masked := c.mask(string(lines))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
	}
	_, err := io.WriteString(c.file, masked)
	return len(lines), err
}

func (c *console) logger(verbose bool) zerolog.Logger {
	var to io.Writer = c
	if c.isTerminal {
		to = zerolog.ConsoleWriter{Out: c, TimeFormat: time.TimeOnly, FormatPrepare: func(event map[string]any) error {
			// The writer quotes other fields, but prints the message as it is.
			if message, ok := event[zerolog.MessageFieldName].(string); ok {
				lines := strings.Split(message, "\n")
				for i := range lines {
					lines[i] = export.Printable(lines[i])
				}
				event[zerolog.MessageFieldName] = strings.Join(lines, "\n")
			}
			return nil
		}}
	}
	level := zerolog.InfoLevel
	if verbose {
		level = zerolog.DebugLevel
	}
	return zerolog.New(to).Level(level).With().Timestamp().Logger()
}

// showBar draws the bar, making it if need be.
func (c *console) showBar(done, total int64, description string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The bar would end by itself at its total, and more tasks may be found.
	total = max(total, done+1)
	if c.bar == nil {
		c.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(c.file), progressbar.OptionSetWidth(20),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionUseANSICodes(true), progressbar.OptionThrottle(100*time.Millisecond))
	}
	if width, _, err := term.GetSize(int(c.file.Fd())); err == nil && width > 30 {
		description = description[:min(len(description), width-30)]
	}
	c.bar.Describe(description)
	c.bar.ChangeMax64(total)
	_ = c.bar.Set64(done)
}

func (c *console) hideBar() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bar != nil {
		_ = c.bar.Clear()
		c.bar = nil
	}
}
