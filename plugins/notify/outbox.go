package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// maxListed alerts go into one message; the rest are counted in it.
	maxListed = 20
	// A mark outlives every signal that could raise its alert.
	marksKept = 8 * staleAfter
	// A channel that fails rests, since bots ban those who keep trying.
	firstRest = 250 * time.Millisecond
	maxRest   = 5 * time.Minute
)

// An outbox marks each alert as sent to each channel with an empty file, so that
// neither a restart nor another channel's failure sends it again.
type outbox struct {
	folder   string
	channels []*channel
}

type channel struct {
	name string
	send func(ctx context.Context, text string, alerts []alert) error

	failure error
	rest    time.Duration
	backAt  time.Time
}

func (o *outbox) mark(c *channel, a alert) string {
	return filepath.Join(o.folder, "sent", fmt.Sprintf("%s-%x", c.name, xxh3.HashString128(a.id).Bytes()))
}

func (o *outbox) send(ctx context.Context, alerts []alert) (err error) {
	for _, c := range o.channels {
		var unsent []alert
		for _, a := range alerts {
			if _, missing := os.Stat(o.mark(c, a)); missing != nil && !slices.ContainsFunc(unsent, func(b alert) bool { return b.id == a.id }) {
				unsent = append(unsent, a)
			}
		}
		if len(unsent) > 0 {
			err = errors.Join(err, o.sendTo(ctx, c, unsent))
		}
	}
	return err
}

func (o *outbox) sendTo(ctx context.Context, c *channel, alerts []alert) error {
	if time.Now().Before(c.backAt) {
		return c.failure
	}
	if err := o.tidy(); err != nil {
		return err
	}
	text := alerts[0].Text
	for _, a := range alerts[1:min(len(alerts), maxListed)] {
		text += "\n\n" + a.Text
	}
	if extra := len(alerts) - maxListed; extra > 0 {
		text += fmt.Sprintf("\n\nAnd %d more.", extra)
	}
	if err := c.send(ctx, text, alerts); err != nil {
		c.failure, c.rest = fmt.Errorf("%s: %w", c.name, err), min(maxRest, max(firstRest, 2*c.rest))
		c.backAt = time.Now().Add(c.rest)
		return c.failure
	}
	c.rest = 0
	for _, a := range alerts {
		if err := os.WriteFile(o.mark(c, a), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (o *outbox) tidy() error {
	sent := filepath.Join(o.folder, "sent")
	if err := os.MkdirAll(sent, 0o750); err != nil {
		return err
	}
	marks, err := os.ReadDir(sent)
	for _, mark := range marks {
		if info, err := mark.Info(); err == nil && time.Since(info.ModTime()) > marksKept {
			_ = os.Remove(filepath.Join(sent, mark.Name())) // another process may have
		}
	}
	return err
}
