// Package notify is the plugin that tells people what needs their attention, by
// Feishu, DingTalk, WeCom, Slack, a webhook or e-mail.
package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/internal/base/duration"
)

// destinations are the channels of one owner, or of all others.
type destinations struct {
	Feishu   *hookSettings `json:"feishu"`
	DingTalk *hookSettings `json:"dingtalk"`
	WeCom    *hookSettings `json:"wecom"`
	Slack    *hookSettings `json:"slack"`
	Webhook  *hookSettings `json:"webhook"`
	Email    *mailSettings `json:"email"`
}

type settings struct {
	destinations
	Owners map[string]destinations `json:"owners"`

	// These four are only checked here. recrawl reads them when it finds the problems and makes the report.
	StallAfter  string  `json:"stall_after"`
	FailureRate float64 `json:"failure_rate"`
	Report      string  `json:"report"`
	Stats       string  `json:"stats"`

	// Folder keeps the record of what was sent.
	Folder string `json:"folder"`
	// Mongo is a MongoDB URI that keeps that record, for all machines of a fleet.
	Mongo string `json:"mongo"`
}

func (s *settings) check(zone *time.Location) error {
	if _, err := duration.Parse(cmp.Or(s.StallAfter, "1m")); err != nil {
		return fmt.Errorf("stall_after: %w", err)
	}
	if s.FailureRate < 0 || s.FailureRate > 1 {
		return errors.New("failure_rate must be from 0 to 1")
	}
	if _, err := batch.ParseSchedule(cmp.Or(s.Report, "@daily"), zone); err != nil {
		return fmt.Errorf("report: %w", err)
	}
	return nil
}

var errNoChannel = errors.New(`it needs one of feishu, dingtalk, wecom, slack, webhook or email, as slack = { url = "…" }`)

func (s *settings) allChannels() ([]*channel, error) {
	all, err := s.channels()
	if err != nil {
		return nil, err
	}
	for owner, own := range s.Owners {
		channels, err := own.channels()
		if err == nil && len(channels) == 0 {
			err = errNoChannel
		}
		if err != nil {
			return nil, fmt.Errorf("owners.%s: %w", owner, err)
		}
		for _, c := range channels {
			c.owner = owner
			c.name = logKey(c.name, owner)
		}
		all = append(all, channels...)
	}
	if len(all) == 0 {
		return nil, errNoChannel
	}
	return all, nil
}

// Plugin sends each alert once to each channel.
type Plugin struct {
	mu     sync.Mutex
	outbox outbox

	stopRetrying context.CancelFunc
	retrying     sync.WaitGroup
}

// Configure implements plugin.Configurer.
func (p *Plugin) Configure(ctx context.Context, given plugin.Settings) (err error) {
	var s settings
	if err := given.Decode(&s); err != nil {
		return err
	}
	if err := s.check(given.Zone); err != nil {
		return err
	}
	p.outbox.folder = cmp.Or(s.Folder, given.Name)
	if p.outbox.channels, err = s.allChannels(); err != nil {
		return err
	}
	if s.Mongo != "" {
		if p.outbox.shared, err = openMongoLog(s.Mongo, given.Name); err != nil {
			return fmt.Errorf("mongo: %w", err)
		}
	}
	ctx, p.stopRetrying = context.WithCancel(context.WithoutCancel(ctx))
	p.retrying.Go(func() { p.retryQueued(ctx) })
	return nil
}

// retryQueued sends what is left in the channels' queues, also while no news comes, until ctx ends.
func (p *Plugin) retryQueued(ctx context.Context) {
	for duration.Sleep(ctx, time.Minute) == nil {
		if err := p.take(ctx, &News{}); err != nil && ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("the messages that wait were not sent")
		}
	}
}

// Close implements plugin.Closer.
func (p *Plugin) Close(ctx context.Context) error {
	if p.stopRetrying != nil {
		p.stopRetrying()
		p.retrying.Wait()
	}
	if p.outbox.shared != nil {
		p.outbox.shared.close(ctx)
	}
	return nil
}

// Receive implements extensions.Subscriber. It takes the Delivery of some News.
func (p *Plugin) Receive(ctx context.Context, delivery *extensions.Delivery) error {
	for _, signal := range delivery.Signals {
		if signal.Kind != newsKind {
			continue
		}
		var news News
		if err := json.Unmarshal([]byte(signal.Item.Fields), &news); err != nil {
			return err
		}
		if err := p.take(ctx, &news); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plugin) take(ctx context.Context, news *News) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	box := &p.outbox
	// A fleet's log is in the database, whose own failure must be told too.
	if news.IsPartial && box.shared != nil {
		local := *box
		local.shared = nil
		return local.tellChanges(ctx, news.onlyLocal())
	}
	if err := box.tellChanges(ctx, news); err != nil {
		return err
	}
	if box.shared != nil && news.IsWhole {
		local := *box
		local.shared = nil
		if err := local.tellChanges(ctx, &News{IsWhole: true, Machine: news.Machine}); err != nil {
			return err
		}
	}
	var reports []alert
	for _, r := range news.Reports {
		reports = append(reports, alert{id: "report " + r.Day, to: r.Owner, Kind: "report", Owner: r.Owner, Text: r.Text, File: r.File})
	}
	return box.send(ctx, reports)
}

// onlyLocal returns the news of the troubles that are this machine's and no spider's, such as a database that is down.
func (n *News) onlyLocal() *News {
	local := &News{IsWhole: n.IsWhole, Machine: n.Machine}
	for _, t := range n.Troubles {
		if t.IsLocal && t.Spider == "" {
			local.Troubles = append(local.Troubles, t)
		}
	}
	return local
}
