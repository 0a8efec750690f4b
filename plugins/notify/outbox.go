package notify

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/internal/base/backoff"
)

const (
	// maxListed alerts go into one message; the rest are counted in it.
	maxListed = 20
	// sendRound bounds the time for which a process goes on sending to a channel, and so holds its lock.
	sendRound = time.Minute
	// staleAfter is for how long a message is tried.
	staleAfter = 7 * 24 * time.Hour
	// firstMailRetry is the wait for a recipient who was refused for now. Each later wait is as long as all before it.
	firstMailRetry = time.Minute
)

// sendBackoff is how long a channel that fails is left alone, since services ban those who keep trying.
var sendBackoff = backoff.Policy{First: 250 * time.Millisecond, Limit: 5 * time.Minute}

// An outbox sends each alert once to each channel. It puts a message in the channel's queue, and
// notes each part that has gone, so that neither a restart nor a failure of anything else repeats it.
type outbox struct {
	folder string
	// shared, if set, takes the place of the folder.
	shared   *mongoLog
	channels []*channel
}

// A channel is one place that alerts go to.
type channel struct {
	name string
	// owner is the one whose alerts it gets, or "" for all that have no channel of their own.
	owner string
	send  func(ctx context.Context, text string, alerts []alert) error
	// split, if set, cuts a text into the parts that send takes.
	split func(text string) []string
	// sendTo is send for some recipients only. A channel that can return a *refusedError has it.
	sendTo func(ctx context.Context, text string, alerts []alert, recipients []string) error

	failures int // in a row
	lastErr  error
	retryAt  time.Time
}

// noteAttempt starts, extends or ends the channel's back-off.
func (c *channel) noteAttempt(err error) {
	if err == nil {
		c.failures = 0
		c.lastErr = nil
		return
	}
	c.failures++
	c.lastErr = fmt.Errorf("%s: %w", c.name, err)
	c.retryAt = time.Now().Add(sendBackoff.Wait(c.failures))
}

func (c *channel) isBackingOff() bool { return time.Now().Before(c.retryAt) }

// A message waits in a channel's queue.
type message struct {
	Queued time.Time `json:"queued"`
	IDs    []string  `json:"ids"`
	Alerts []alert   `json:"alerts"`
	// Parts are those that have yet to be sent.
	Parts []string `json:"parts"`
	// Recipients, if set, were refused for now. They are tried again from RetryAt, and hold up no other message.
	Recipients []string  `json:"recipients,omitempty"`
	RetryAt    time.Time `json:"retry_at,omitzero"`
}

func (m *message) isDue() bool { return !time.Now().Before(m.RetryAt) }

func (o *outbox) folderLog() folderLog { return folderLog(filepath.Join(o.folder, "sent")) }

func (o *outbox) log() sentLog {
	if o.shared != nil {
		return o.shared
	}
	return o.folderLog()
}

// send gives each channel what it is still owed, and then those of the alerts that are for it.
// It returns only a failure to queue them: a channel that fails is left to its queue.
func (o *outbox) send(ctx context.Context, alerts []alert) error {
	for _, c := range o.channels {
		own := slices.DeleteFunc(slices.Clone(alerts), func(a alert) bool { return a.to != c.owner })
		if err := o.sendTo(ctx, c, own); err != nil {
			return err
		}
	}
	return nil
}

// recipientOf returns the owner whose channels get an owner's alerts.
func (o *outbox) recipientOf(owner string) string {
	if slices.ContainsFunc(o.channels, func(c *channel) bool { return c.owner == owner }) {
		return owner
	}
	return ""
}

// sendTo queues the alerts for a channel, and sends what is due. It notes a
// failure to send in the channel, and returns only a failure to queue.
func (o *outbox) sendTo(ctx context.Context, c *channel, alerts []alert) error {
	if len(alerts) == 0 && c.isBackingOff() {
		return nil
	}
	queue, err := o.readQueue(ctx, c, alerts)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(queue, (*message).isDue) {
		c.noteAttempt(nil)
		return nil
	}

	unlock, err := o.log().lock(ctx, c.name)
	if err != nil {
		return err
	}
	defer unlock()
	// Another process may have sent some of it while this one waited.
	queue, err = o.readQueue(ctx, c, alerts)
	if err != nil {
		return err
	}
	if err := o.saveQueue(ctx, c, queue); err != nil || c.isBackingOff() {
		return err
	}
	err = o.sendQueue(ctx, c, queue)
	c.noteAttempt(err)
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(c.lastErr).Msg("a message was not sent; it is kept, and tried again for a week")
	}
	return nil
}

// readQueue returns a channel's queue, followed by one message for the alerts that are neither sent nor queued.
func (o *outbox) readQueue(ctx context.Context, c *channel, alerts []alert) (queue []*message, err error) {
	if err := getJSON(ctx, o.log(), c.name+"-queue", &queue); err != nil {
		return nil, err
	}
	queue = slices.DeleteFunc(queue, func(m *message) bool { return time.Since(m.Queued) > staleAfter })
	next := &message{Queued: time.Now()}
	for _, a := range alerts {
		holdsAlert := func(m *message) bool { return slices.Contains(m.IDs, a.id) }
		if holdsAlert(next) || slices.ContainsFunc(queue, holdsAlert) {
			continue
		}
		sent, err := o.wasSent(ctx, c, a)
		if err != nil {
			return nil, err
		}
		if !sent {
			if c.sendTo == nil {
				a.File = nil // Only a mail has attachments.
			}
			next.IDs = append(next.IDs, a.id)
			next.Alerts = append(next.Alerts, a)
		}
	}
	if len(next.Alerts) == 0 {
		return queue, nil
	}
	next.Parts = []string{messageText(next.Alerts)}
	if c.split != nil {
		next.Parts = c.split(next.Parts[0])
	}
	return append(queue, next), nil
}

// wasSent also knows the entries that this machine made before it shared a log.
func (o *outbox) wasSent(ctx context.Context, c *channel, a alert) (bool, error) {
	key := logKey(c.name, a.id)
	if _, sent, _ := o.folderLog().get(ctx, key); sent {
		return true, nil
	}
	_, sent, err := o.log().get(ctx, key)
	return sent, err
}

// sendQueue sends the messages that are due, in order. The channel's lock must be held.
func (o *outbox) sendQueue(ctx context.Context, c *channel, queue []*message) error {
	deadline := time.Now().Add(sendRound)
	for _, m := range queue {
		for len(m.Parts) > 0 && m.isDue() {
			if time.Now().After(deadline) || ctx.Err() != nil {
				return errors.New("there was no time for all of its messages")
			}
			if err := o.sendPart(ctx, c, m, queue); err != nil {
				return err
			}
		}
	}
	return o.log().prune(ctx)
}

// sendPart sends the next part of a message of the queue, and notes that it has gone.
func (o *outbox) sendPart(ctx context.Context, c *channel, m *message, queue []*message) error {
	// A call that was cut short could have reached the service, and would be made again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout+acceptTimeout+sendTimeout)
	defer cancel()
	if err := m.sendNext(ctx, c); err != nil {
		return err
	}
	return o.saveQueue(ctx, c, queue)
}

// saveQueue stores the messages that have parts left, and notes the alerts of the others as sent.
func (o *outbox) saveQueue(ctx context.Context, c *channel, queue []*message) error {
	var left []*message
	for _, m := range queue {
		if len(m.Parts) > 0 {
			left = append(left, m)
			continue
		}
		for _, id := range m.IDs {
			if err := o.log().put(ctx, logKey(c.name, id), nil); err != nil {
				return err
			}
		}
		m.IDs = nil
	}
	return putJSON(ctx, o.log(), c.name+"-queue", left)
}

// sendNext sends the message's next part, and takes it off unless some recipients are to be tried again.
// A mail that nobody got on its first attempt is a failure of the channel.
func (m *message) sendNext(ctx context.Context, c *channel) (err error) {
	isRetry := len(m.Recipients) > 0
	if isRetry {
		err = c.sendTo(ctx, m.Parts[0], m.Alerts, m.Recipients)
	} else {
		err = c.send(ctx, m.Parts[0], m.Alerts)
	}
	refused, isRefusal := errors.AsType[*refusedError](err)
	switch {
	case err == nil:
		m.Recipients = nil
	case isRefusal && (refused.delivered || isRetry):
		m.Recipients = refused.temporary
	case !isRetry:
		return err
	}
	if err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Strs("to_try_again", m.Recipients).Msg("a mail did not reach all of its recipients")
	}
	if len(m.Recipients) > 0 {
		m.RetryAt = time.Now().Add(max(firstMailRetry, time.Since(m.Queued)))
		return nil
	}
	m.Parts = m.Parts[1:]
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
