package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/internal/engine/schedule"
)

const (
	// statsTimeout keeps a stats database that is down from holding up the home page.
	statsTimeout = time.Second
	// notableLag is how many signals a plugin must be behind to need attention. It is
	// always a little behind during a crawl.
	notableLag = 100_000
	// missShownFor is how long a missed slot needs attention.
	missShownFor = 7 * 24 * time.Hour
)

// An alert is one line under "Needs attention".
type alert struct {
	Spider string `json:"spider,omitempty"`
	Text   string `json:"text"`
	URL    string `json:"url,omitempty"`
}

type homeView struct {
	Attention []alert        `json:"attention"`
	Spiders   []*Status      `json:"spiders"`
	SetAside  []app.SetAside `json:"set_aside"`
	Report    *report.Report `json:"-"`
}

func (s *server) home(r *http.Request) (homeView, error) {
	v := homeView{Attention: []alert{}, Spiders: []*Status{}}
	var alerts []alert
	var subscriptions []app.Subscription
	aside, err := s.eachSpider(r.Context(), func(c *config.Spider) error {
		o, err := s.overview(r.Context(), c)
		if err != nil {
			return err
		}
		v.Spiders = append(v.Spiders, o.Status)
		alerts = append(alerts, s.spiderAlerts(o.Status)...)
		subscriptions = append(subscriptions, o.subscriptions...)
		return nil
	})
	if err != nil {
		return v, err
	}
	for _, entry := range aside {
		v.Attention = append(v.Attention, s.alertf(entry.Spider, "", "Set aside (%s): %s", entry.Cause, entry.Detail))
	}
	for _, problem := range s.Config.OtherProblems() {
		v.Attention = append(v.Attention, s.alertf("", "", "%s", problem))
	}
	v.SetAside = aside
	v.Attention = append(v.Attention, alerts...)
	v.Attention = append(v.Attention, s.pluginAlerts(subscriptions)...)
	if isAPI(r) {
		return v, nil // Only the HTML page shows the report.
	}

	ctx, cancel := context.WithTimeout(r.Context(), statsTimeout)
	defer cancel()
	if counted, err := s.readReport(ctx, report.Query{}); err == nil {
		v.Report = counted
	} else {
		v.Attention = append(v.Attention, s.alertf("", "", "The stats cannot be read: %v", err))
	}
	return v, nil
}

// alertf returns an alert whose text is masked and cut to length.
func (s *server) alertf(spider, url, format string, args ...any) alert {
	text := s.Config.Secrets.Mask(fmt.Sprintf(format, args...))
	return alert{Spider: spider, Text: truncate(text), URL: url}
}

// spiderAlerts reports a held or stopped batch, the latest missed slot, and a paused schedule.
func (s *server) spiderAlerts(status *Status) (alerts []alert) {
	name := status.Name
	newest := status.Newest
	if newest != nil && (newest.State == batch.Held || newest.State == batch.Stopped) {
		url := batchURL(name, newest.Number)
		alerts = append(alerts, s.alertf(name, url, "Batch %d is %s (%s)", newest.Number, newest.State, export.Reason(&newest.Record)))
	}
	for _, missed := range slices.Backward(status.missed) {
		if missed.Why != schedule.WhyPaused && time.Since(missed.Slot) <= missShownFor {
			alerts = append(alerts, s.alertf(name, spiderURL(name), "The slot at %s was missed: %s", s.formatTime(missed.Slot), missed.Why))
			break
		}
	}
	if status.Paused {
		alerts = append(alerts, s.alertf(name, spiderURL(name), "The schedule is paused"))
	}
	return alerts
}

// pluginAlerts reports the subscribers that are stuck, failing or far behind, or have rejected items.
func (s *server) pluginAlerts(subscriptions []app.Subscription) (alerts []alert) {
	for _, sub := range subscriptions {
		if sub.Stuck != "" || sub.Error != "" || sub.Lag >= notableLag {
			alerts = append(alerts, s.alertf(sub.Spider, "", "The plugin %s is %s, with %s signals to go. %s",
				sub.Subscriber, sub.State(), humanize.Comma(sub.Lag), sub.Error))
		}
		if sub.Rejected > 0 {
			first, _, _ := strings.Cut(sub.Rejections, "\n")
			alerts = append(alerts, s.alertf(sub.Spider, "", "%s by the plugin %s: %s", sub.RejectedCount(), sub.Subscriber, first))
		}
	}
	return alerts
}
