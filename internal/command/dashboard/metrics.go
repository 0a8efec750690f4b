package dashboard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/problem"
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
	survey, err := c.problems.Find(ctx, problem.Scope{}.Has)
	if err != nil {
		return err
	}
	for _, snapshot := range survey.Snapshots {
		collectSpider(snapshot, func(name, help string, value float64, labels ...string) {
			set(name, help, value, append(labels, "spider", snapshot.Config.Name)...)
		})
	}
	set("spiders_set_aside", "How many spiders cannot be served.", float64(len(survey.SetAside)))
	for _, entry := range survey.SetAside {
		set("spider_set_aside", "1 for a spider that cannot be served.", 1, "spider", entry.Spider, "cause", string(entry.Cause))
	}
	problems := problem.Join(survey.Problems)
	set("problems", "How many problems `status` lists.", float64(len(problems)))
	counts := map[[4]string]float64{}
	for _, p := range survey.Problems {
		counts[[4]string{string(p.Kind), p.Spider, p.Source, p.Owner}]++
	}
	for labels, count := range counts {
		set("problem", "The problems of one kind that a spider or a source has.", count,
			"problem", labels[0], "spider", labels[1], "source", labels[2], "owner", labels[3])
	}
	return nil
}

func collectSpider(s *problem.Snapshot, set setGauge) {
	for _, sub := range s.Subscriptions {
		set("plugin_lag_signals", "Signals that a plugin has yet to take.", float64(sub.Lag), "plugin", sub.Subscriber)
	}
	done := cmp.Or(s.LastDone(), &batch.Record{})
	set("last_done_timestamp_seconds", "When the newest done batch finished, or 0.", float64(max(0, done.FinishedAt.Unix())))
	set("last_done_items", "Items of the newest done batch.", float64(done.Counts.Items))
	set("next_slot_timestamp_seconds", "The next slot, or 0.", float64(max(0, s.NextSlot(time.Now()).Unix())))
	set("schedule_paused", "1 while the schedule is paused.", oneIf(s.Calendar.Paused()))
	if s.Newest != nil {
		collectNewestBatch(s.Newest, set)
	}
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
