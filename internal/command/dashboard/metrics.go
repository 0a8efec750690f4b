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

// scrapeTimeout bounds the reading of the stores for one scrape.
const scrapeTimeout = 10 * time.Second

// metrics reads the store at each scrape, so a restart resets nothing and every
// worker gives the same answer.
func (s *server) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	prometheus.WrapRegistererWithPrefix("recrawl_", registry).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), storeCollector{s})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

type storeCollector struct{ *server }

// A setGauge reports one value of a gauge. It takes its labels as pairs of name and value.
type setGauge func(name, help string, value float64, labels ...string)

// Describe sends nothing, which tells Prometheus that the metrics are not known in advance.
func (storeCollector) Describe(chan<- *prometheus.Desc) {}

func (c storeCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	set := func(name, help string, value float64, pairs ...string) {
		labels := prometheus.Labels{}
		for i := 0; i < len(pairs); i += 2 {
			labels[pairs[i]] = pairs[i+1]
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
	}
	if err := c.collect(ctx, set); err != nil {
		masked := errors.New(c.Config.Secrets.Mask(err.Error()))
		out <- prometheus.NewInvalidMetric(prometheus.NewDesc("store", "", nil, nil), masked)
	}
}

func (c storeCollector) collect(ctx context.Context, set setGauge) error {
	aside, err := c.eachSpider(ctx, func(spider *config.Spider) error {
		setForSpider := func(name, help string, value float64, labels ...string) {
			set(name, help, value, append(labels, "spider", spider.Name)...)
		}
		return c.collectSpider(ctx, spider, setForSpider)
	})
	if err != nil {
		return err
	}
	set("spiders_set_aside", "How many spiders cannot be served.", float64(len(aside)))
	for _, entry := range aside {
		set("spider_set_aside", "1 for a spider that cannot be served.", 1, "spider", entry.Spider, "cause", string(entry.Cause))
	}
	return nil
}

func (c storeCollector) collectSpider(ctx context.Context, spider *config.Spider, set setGauge) error {
	v, err := c.overview(ctx, spider)
	if err != nil {
		return err
	}
	for _, sub := range v.subscriptions {
		set("plugin_lag_signals", "Signals that a plugin has yet to take.", float64(sub.Lag), "plugin", sub.Subscriber)
	}
	done := &v.newestDone
	set("last_done_timestamp_seconds", "When the newest done batch finished, or 0.", float64(max(0, done.FinishedAt.Unix())))
	set("last_done_items", "Items of the newest done batch.", float64(done.Counts.Items))
	set("next_slot_timestamp_seconds", "The next slot, or 0.", float64(max(0, v.Next.Unix())))
	set("schedule_paused", "1 while the schedule is paused.", oneIf(v.Paused))
	if v.Newest != nil {
		collectNewestBatch(&v.Newest.Record, set)
	}
	return nil
}

func collectNewestBatch(r *batch.Record, set setGauge) {
	counts := r.Counts
	set("batch_number", "The number of the newest batch.", float64(r.Number))
	set("batch_items", "Items of the newest batch.", float64(counts.Items))
	set("batch_elapsed_seconds", "How long the newest batch has run.", r.Elapsed.Seconds())
	for _, state := range []extensions.State{batch.Running, batch.Done, batch.Held, batch.Stopped} {
		set("batch_state", "1 for the state of the newest batch.", oneIf(r.State == state), "state", string(state))
	}
	tasks := map[string]int64{
		"done": counts.Done, "failed": counts.Failed, "gone": counts.Gone, "skipped": counts.Skipped, "unfinished": r.Unfinished(),
	}
	for outcome, count := range tasks {
		set("batch_tasks", "Tasks of the newest batch.", float64(count), "outcome", outcome)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
