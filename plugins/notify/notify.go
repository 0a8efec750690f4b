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
}

// Plugin sends each alert once to each channel.
type Plugin struct {
	mu       sync.Mutex
	outbox   outbox
	watcher  watcher
	reporter *reporter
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
	if s.Report == "" {
		return nil
	}
	p.reporter, err = newReporter(&s, p.outbox.folder, given.Zone)
	if err != nil {
		return fmt.Errorf("report: %w", err)
	}
	p.reporter.start(ctx, p.send)
	return nil
}

// Close implements plugin.Closer.
func (p *Plugin) Close(ctx context.Context) error {
	if p.reporter == nil {
		return nil
	}
	return p.reporter.close(ctx)
}

// keepsStats reports whether the plugin counts the signals itself, for its report.
func (p *Plugin) keepsStats() bool { return p.reporter != nil && p.reporter.keepsStats }

// Subscribe implements extensions.Selective.
func (p *Plugin) Subscribe(ctx context.Context, stream extensions.Stream) (extensions.Subscription, error) {
	if p.keepsStats() {
		return p.reporter.stats.Subscribe(ctx, stream)
	}
	return extensions.Subscription{Kinds: []extensions.Kind{extensions.Progress, extensions.SpiderClosed, extensions.SlotMissed}}, nil
}

// staleAfter keeps a plugin that reads past batches from raising their alerts.
const staleAfter = 7 * 24 * time.Hour

// Receive implements extensions.Subscriber.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	var alerts []alert
	p.mu.Lock()
	for i := range delivery.Signals {
		s := &delivery.Signals[i]
		if s.Status != nil && time.Since(s.Time) < staleAfter {
			raised := p.watcher.observe(delivery.Stream, s)
			alerts = append(alerts, raised...)
		}
	}
	p.mu.Unlock()
	if err := p.send(ctx, alerts); err != nil {
		return fmt.Errorf("%w: %w", extensions.ErrUnavailable, err)
	}
	if p.keepsStats() {
		return p.reporter.stats.Receive(ctx, delivery)
	}
	return nil
}

func (p *Plugin) send(ctx context.Context, alerts []alert) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.outbox.send(ctx, alerts)
}
