// Package notify is the plugin that tells people what needs their attention, by
// Feishu, DingTalk, WeCom, Slack, a webhook or e-mail.
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/base/duration"
)

type settings struct {
	Feishu   *hookSettings `json:"feishu"`
	DingTalk *hookSettings `json:"dingtalk"`
	WeCom    *hookSettings `json:"wecom"`
	Slack    *hookSettings `json:"slack"`
	Webhook  *hookSettings `json:"webhook"`
	Email    *mailSettings `json:"email"`

	StallAfter  string  `json:"stall_after"`
	FailureRate float64 `json:"failure_rate"`
	Report      string  `json:"report"`
	// Stats is a MongoDB URI to report from, in place of the plugin's own stats.
	Stats string `json:"stats"`
	// Folder keeps the record of what was sent, and the plugin's own stats.
	Folder string `json:"folder"`
	// Mongo is a MongoDB URI that keeps the record of what was sent, for all machines of a fleet.
	Mongo string `json:"mongo"`
}

// Plugin sends each alert once to each channel.
type Plugin struct {
	mu       sync.Mutex
	outbox   outbox
	watcher  watcher
	reporter *reporter

	stopRetrying context.CancelFunc
	retrying     sync.WaitGroup
}

// Configure implements plugin.Configurer.
func (p *Plugin) Configure(ctx context.Context, given plugin.Settings) (err error) {
	s := settings{StallAfter: "10m", FailureRate: 0.1}
	if err := given.Decode(&s); err != nil {
		return err
	}
	p.watcher = watcher{zone: given.Zone, failureRate: s.FailureRate, lastProgress: map[extensions.Stream]progress{}}
	p.watcher.stallAfter, err = duration.Parse(s.StallAfter)
	if err != nil {
		return fmt.Errorf("stall_after: %w", err)
	}
	if s.FailureRate < 0 || s.FailureRate > 1 {
		return errors.New("failure_rate must be from 0 to 1")
	}
	p.outbox.folder = cmp.Or(s.Folder, given.Name)
	p.outbox.channels, err = s.channels()
	if err != nil {
		return err
	}
	if s.Mongo != "" {
		p.outbox.shared, err = openMongoLog(s.Mongo, given.Name)
		if err != nil {
			return fmt.Errorf("mongo: %w", err)
		}
	}
	if s.Report != "" {
		p.reporter, err = newReporter(&s, p.outbox.folder, given.Zone)
		if err != nil {
			return fmt.Errorf("report: %w", err)
		}
		p.reporter.start(ctx, p.send)
	}
	ctx, p.stopRetrying = context.WithCancel(context.WithoutCancel(ctx))
	p.retrying.Go(func() { p.retryQueued(ctx) })
	return nil
}

// retryQueued sends what is left in the channels' queues, also while no signals come, until ctx ends.
func (p *Plugin) retryQueued(ctx context.Context) {
	for {
		if err := duration.Sleep(ctx, time.Minute); err != nil {
			return
		}
		if err := p.send(ctx, nil); err != nil && ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("the messages that wait were not sent")
		}
	}
}

// Close implements plugin.Closer.
func (p *Plugin) Close(ctx context.Context) (err error) {
	if p.stopRetrying != nil {
		p.stopRetrying()
		p.retrying.Wait()
	}
	if p.reporter != nil {
		err = p.reporter.close(ctx)
	}
	if p.outbox.shared != nil {
		p.outbox.shared.close(ctx)
	}
	return err
}

// keepsStats reports whether the plugin counts the signals itself, for its report.
func (p *Plugin) keepsStats() bool { return p.reporter != nil && p.reporter.keepsStats }

// watchedKinds are the signals that alerts come from.
var watchedKinds = []extensions.Kind{extensions.SpiderOpened, extensions.Progress, extensions.SpiderClosed, extensions.SlotMissed}

// Subscribe implements extensions.Selective.
func (p *Plugin) Subscribe(ctx context.Context, stream extensions.Stream) (extensions.Subscription, error) {
	if p.keepsStats() {
		return p.reporter.stats.Subscribe(ctx, stream)
	}
	return extensions.Subscription{Kinds: watchedKinds}, nil
}

// staleAfter keeps a plugin that reads past batches from raising their alerts.
const staleAfter = 7 * 24 * time.Hour

// Receive implements extensions.Subscriber.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	alerts, err := p.findAlerts(ctx, delivery)
	if err == nil {
		err = p.send(ctx, alerts)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", extensions.ErrUnavailable, err)
	}
	if p.keepsStats() {
		return p.reporter.stats.Receive(ctx, delivery)
	}
	return nil
}

func (p *Plugin) findAlerts(ctx context.Context, delivery *extensions.Delivery) (alerts []alert, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range delivery.Signals {
		s := &delivery.Signals[i]
		if s.Status == nil || time.Since(s.Time) >= staleAfter {
			continue
		}
		opened, err := p.trackOpening(ctx, delivery.Stream, s)
		if err != nil {
			return nil, err
		}
		raised := p.watcher.observe(delivery.Stream, s, opened)
		alerts = append(alerts, raised...)
	}
	return alerts, nil
}

// trackOpening notes when each batch is opened, which tells it from an earlier one of the same number.
// It returns that time for a signal's batch, or zero if the plugin came too late to see it.
func (p *Plugin) trackOpening(ctx context.Context, stream extensions.Stream, s *extensions.Signal) (opened time.Time, err error) {
	key := logKey("opened", fmt.Sprintln(stream.FirstName(), s.Batch))
	if s.Kind == extensions.SpiderOpened {
		err = putJSON(ctx, p.outbox.log(), key, s.Time)
		return s.Time, err
	}
	err = getJSON(ctx, p.outbox.log(), key, &opened)
	return opened, err
}

func (p *Plugin) send(ctx context.Context, alerts []alert) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.outbox.send(ctx, alerts)
}
