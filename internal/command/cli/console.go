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

const (
	// barWidth is the width of the progress bar itself, in columns.
	barWidth = 20
	// barColumns is the room that the bar and its percentage take from a line.
	barColumns = 30
	// barRedraw is the least time between two drawings of the bar.
	barRedraw = 100 * time.Millisecond
)

// A console is standard error. It masks secrets, and keeps lines above the progress bar.
type console struct {
	file       *os.File
	isTerminal bool

	mu      sync.Mutex
	secrets []*secret.Set
	bar     *progressbar.ProgressBar
}

// newConsole also gives the console to code that logs through zerolog.Ctx, such as a wait for MongoDB.
func newConsole(file *os.File) *console {
	isTerminal := term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	c := &console{file: file, isTerminal: isTerminal}
	zerolog.DefaultContextLogger = new(c.logger(false))
	return c
}

// addSecrets masks these secrets in all later output, as well as those added before.
func (c *console) addSecrets(secrets *secret.Set) {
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

// Write must be given whole lines, so that no secret is split between two calls.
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

// logger returns a logger that writes text to a terminal, and JSON to anything else.
func (c *console) logger(verbose bool) zerolog.Logger {
	var to io.Writer = c
	if c.isTerminal {
		to = zerolog.ConsoleWriter{Out: c, TimeFormat: time.TimeOnly, FormatPrepare: sanitizeMessage}
	}
	level := zerolog.InfoLevel
	if verbose {
		level = zerolog.DebugLevel
	}
	return zerolog.New(to).Level(level).With().Timestamp().Logger()
}

// sanitizeMessage removes control characters from a log event's message. Zerolog's
// console writer quotes other fields, but prints the message as it is.
func sanitizeMessage(event map[string]any) error {
	if message, ok := event[zerolog.MessageFieldName].(string); ok {
		lines := strings.Split(message, "\n")
		for i := range lines {
			lines[i] = export.Printable(lines[i])
		}
		event[zerolog.MessageFieldName] = strings.Join(lines, "\n")
	}
	return nil
}

// showBar draws the bar, making it if need be.
func (c *console) showBar(done, total int64, description string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The bar would end by itself at its total, and more tasks may be found.
	total = max(total, done+1)
	if c.bar == nil {
		c.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(c.file),
			progressbar.OptionSetWidth(barWidth),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionUseANSICodes(true),
			progressbar.OptionThrottle(barRedraw),
		)
	}
	if width, _, err := term.GetSize(int(c.file.Fd())); err == nil && width > barColumns {
		description = description[:min(len(description), width-barColumns)]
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
