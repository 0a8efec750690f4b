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
	// Stats is a MongoDB URI to report from, in place of the plugin's own count.
	Stats string `json:"stats"`
	// Folder keeps what was sent, and that count.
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
	p.watcher = watcher{zone: given.Zone, failureRate: s.FailureRate, moving: map[extensions.Stream]movement{}}
	if p.watcher.stallAfter, err = duration.Parse(s.StallAfter); err != nil {
		return fmt.Errorf("stall_after: %w", err)
	}
	if s.FailureRate < 0 || s.FailureRate > 1 {
		return errors.New("failure_rate must be from 0 to 1")
	}
	p.outbox.folder = cmp.Or(s.Folder, given.Name)
	if p.outbox.channels, err = s.channels(); err != nil || s.Report == "" {
		return err
	}
	if p.reporter, err = newReporter(&s, p.outbox.folder, given.Zone); err != nil {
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

// Subscribe implements extensions.Selective.
func (p *Plugin) Subscribe(ctx context.Context, stream extensions.Stream) (extensions.Subscription, error) {
	if p.reporter != nil && p.reporter.counts {
		return p.reporter.plugin.Subscribe(ctx, stream)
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
		if s := &delivery.Signals[i]; s.Status != nil && time.Since(s.Time) < staleAfter {
			alerts = append(alerts, p.watcher.see(delivery.Stream, s)...)
		}
	}
	p.mu.Unlock()
	if err := p.send(ctx, alerts); err != nil {
		return fmt.Errorf("%w: %w", extensions.ErrUnavailable, err)
	}
	if p.reporter != nil && p.reporter.counts {
		return p.reporter.plugin.Receive(ctx, delivery)
	}
	return nil
}

func (p *Plugin) send(ctx context.Context, alerts []alert) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.outbox.send(ctx, alerts)
}
