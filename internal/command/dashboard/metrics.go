package dashboard

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/config"
)

const scrapePatience = 10 * time.Second

// metrics reads the store at each scrape, so a restart resets nothing and every
// worker gives the same answer.
func (s *server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWithPrefix("recrawl_", registry).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), storeCollector{s})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type storeCollector struct{ *server }

// A gauge takes its labels as pairs of name and value.
type gauge func(name, help string, value float64, labels ...string)

func (storeCollector) Describe(chan<- *prometheus.Desc) {}

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	set := func(name, help string, value float64, pairs ...string) {
		labels := prometheus.Labels{}
		for i := 0; i < len(pairs); i += 2 {
			labels[pairs[i]] = pairs[i+1]
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	places, err := c.Places(ctx)
	for _, p := range places {
		set("plugin_lag_signals", "Signals that a plugin has yet to take.", float64(p.Lag), "spider", p.Spider, "plugin", p.Subscriber)
	}
	for _, spider := range c.Config.Spiders {
		if err == nil {
			err = c.collectSpider(ctx, spider, func(name, help string, value float64, labels ...string) {
				set(name, help, value, append(labels, "spider", spider.Name)...)
			})
		}
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewDesc("store", "", nil, nil), errors.New(c.Config.Secrets.Mask(err.Error())))
	}
}

func (c storeCollector) collectSpider(ctx context.Context, spider *config.Spider, set gauge) error {
	v, err := c.status(ctx, spider)
	if err != nil {
		return err
	}
	done, err := batch.NewestDone(ctx, v.store)
	if err != nil && !errors.Is(err, batch.ErrNoBatch) {
		return err
	}
	one := map[bool]float64{true: 1}
	set("last_done_timestamp_seconds", "When the newest done batch finished, or 0.", float64(max(0, done.FinishedAt.Unix())))
	set("last_done_items", "Items of the newest done batch.", float64(done.Counts.Items))
	set("next_slot_timestamp_seconds", "The next slot, or 0.", float64(max(0, v.Next.Unix())))
	set("schedule_paused", "1 while the schedule is paused.", one[v.Paused])
	if v.Newest == nil {
		return nil
	}
	r, counts := v.Newest, v.Newest.Counts
	set("batch_number", "The number of the newest batch.", float64(r.Number))
	set("batch_items", "Items of the newest batch.", float64(counts.Items))
	set("batch_elapsed_seconds", "How long the newest batch has run.", r.Elapsed.Seconds())
	for _, state := range []extensions.State{batch.Running, batch.Done, batch.Held, batch.Stopped} {
		set("batch_state", "1 for the state of the newest batch.", one[r.State == state], "state", string(state))
	}
	for outcome, count := range map[string]int64{"done": counts.Done, "failed": counts.Failed, "gone": counts.Gone, "skipped": counts.Skipped, "unfinished": r.Unfinished()} {
		set("batch_tasks", "Tasks of the newest batch.", float64(count), "outcome", outcome)
	}
	return nil
}
