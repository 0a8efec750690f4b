package source

import (
	"context"
	"errors"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/command/strict"
)

const (
	// rabbitChunk is how many messages may be taken and not yet acknowledged.
	rabbitChunk = 1000
	// rabbitLull is the pause after which the messages so far are stored.
	rabbitLull = 50 * time.Millisecond
)

// A rabbitQueue is a source that producers publish rows to. Reading takes them off it.
type rabbitQueue struct {
	url, name string
	// wait is how long the queue must stay empty for the source to end.
	wait time.Duration
}

func compileRabbitMQ(table *strict.Table) reader {
	q := &rabbitQueue{
		url:  table.Require("url").Filled(""),
		name: table.Require("queue").Filled(""),
		wait: table.Get("wait").Duration(5*time.Second, 0),
	}
	if _, err := amqp.ParseURI(secret.EscapePasswords(q.url)); err != nil && q.url != "" {
		table.Get("url").Errorf("%q is not like amqp://user:password@host:5672/", secret.Address(q.url))
	}
	return q.read
}

// read leaves it to the server to put back what is not acknowledged when the connection ends.
func (q *rabbitQueue) read(ctx context.Context, to *sink) error {
	connection, err := amqp.Dial(secret.EscapePasswords(q.url))
	if err != nil {
		return q.explain(err)
	}
	defer func() { _ = connection.Close() }()
	channel, err := connection.Channel()
	if err == nil {
		err = channel.Qos(rabbitChunk, 0, false)
	}
	if err != nil {
		return q.explain(err)
	}
	messages, err := channel.Consume(q.name, "", false, false, false, false, nil)
	if err != nil {
		return q.explain(err)
	}
	for lastSeen := time.Now(); ; {
		last, err := q.takeChunk(ctx, messages, to)
		if err != nil {
			return err
		}
		if last == nil && time.Since(lastSeen) >= max(q.wait, 10*rabbitLull) {
			return nil
		}
		if last == nil {
			continue
		}
		// Messages are acknowledged only once their tasks are stored, so that a kill loses none.
		if err := to.queue.Flush(); err != nil {
			return err
		}
		if err := last.Ack(true); err != nil {
			return q.explain(err)
		}
		lastSeen = time.Now()
	}
}

// takeChunk adds the messages that come without a pause, and returns the last, or nil.
func (q *rabbitQueue) takeChunk(ctx context.Context, messages <-chan amqp.Delivery, to *sink) (last *amqp.Delivery, err error) {
	for range rabbitChunk {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(rabbitLull):
			return last, nil
		case message, isOpen := <-messages:
			if !isOpen {
				return nil, q.explain(errors.New("the connection was lost"))
			}
			if err := to.addLine("the RabbitMQ queue "+q.name, strings.TrimSpace(string(message.Body))); err != nil {
				return nil, err
			}
			last = &message
		}
	}
	return last, nil
}

func (q *rabbitQueue) explain(err error) error {
	explained := secret.Explain("RabbitMQ", q.url, err)
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && (refusal.Code == amqp.NotFound || refusal.Code == amqp.AccessRefused) {
		return fatal("%v", explained)
	}
	return explained
}
