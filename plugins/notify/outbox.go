package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/internal/base/backoff"
)

const (
	// maxListed alerts go into one message; the rest are counted in it.
	maxListed = 20
	// markerLifetime lets a marker outlive every signal that could raise its alert.
	markerLifetime = 8 * staleAfter
)

// sendBackoff is how long a channel that fails is left alone, since services ban those who keep trying.
var sendBackoff = backoff.Policy{First: 250 * time.Millisecond, Limit: 5 * time.Minute}

// An outbox sends each alert once to each channel. It records each sending with an empty
// marker file, so that neither a restart nor another channel's failure repeats it.
type outbox struct {
	folder   string
	channels []*channel
}

// A channel is one place that alerts go to.
type channel struct {
	name string
	send func(ctx context.Context, text string, alerts []alert) error

	failures int // in a row
	lastErr  error
	retryAt  time.Time
}

func (o *outbox) markerPath(c *channel, a alert) string {
	return filepath.Join(o.folder, "sent", fmt.Sprintf("%s-%x", c.name, xxh3.HashString128(a.id).Bytes()))
}

// send tries every channel, even after one has failed.
func (o *outbox) send(ctx context.Context, alerts []alert) error {
	var errs []error
	for _, c := range o.channels {
		unsent := o.unsent(c, alerts)
		if len(unsent) > 0 {
			err := o.sendTo(ctx, c, unsent)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// unsent returns the alerts that a channel has not had, each of them once.
func (o *outbox) unsent(c *channel, alerts []alert) (unsent []alert) {
	for _, a := range alerts {
		_, err := os.Stat(o.markerPath(c, a))
		sent := err == nil
		repeated := slices.ContainsFunc(unsent, func(other alert) bool { return other.id == a.id })
		if !sent && !repeated {
			unsent = append(unsent, a)
		}
	}
	return unsent
}

// sendTo sends alerts as one message. A channel that is backing off returns its last error again.
func (o *outbox) sendTo(ctx context.Context, c *channel, alerts []alert) error {
	if time.Now().Before(c.retryAt) {
		return c.lastErr
	}
	if err := o.pruneMarkers(); err != nil {
		return err
	}
	if err := c.send(ctx, messageText(alerts), alerts); err != nil {
		c.failures++
		c.lastErr = fmt.Errorf("%s: %w", c.name, err)
		c.retryAt = time.Now().Add(sendBackoff.Wait(c.failures))
		return c.lastErr
	}
	c.failures = 0
	for _, a := range alerts {
		if err := os.WriteFile(o.markerPath(c, a), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func messageText(alerts []alert) string {
	var paragraphs []string
	for _, a := range alerts[:min(len(alerts), maxListed)] {
		paragraphs = append(paragraphs, a.Text)
	}
	if extra := len(alerts) - maxListed; extra > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("And %d more.", extra))
	}
	return strings.Join(paragraphs, "\n\n")
}

// pruneMarkers makes the markers' folder if need be, and removes those past markerLifetime.
func (o *outbox) pruneMarkers() error {
	sent := filepath.Join(o.folder, "sent")
	if err := os.MkdirAll(sent, 0o750); err != nil {
		return err
	}
	markers, err := os.ReadDir(sent)
	for _, marker := range markers {
		if info, err := marker.Info(); err == nil && time.Since(info.ModTime()) > markerLifetime {
			_ = os.Remove(filepath.Join(sent, marker.Name())) // Another process may have removed it.
		}
	}
	return err
}
