package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/stats"
)

const (
	// statsPatience keeps a stats database that is down from holding up the home page.
	statsPatience = time.Second
	// A plugin is always a little behind during a crawl.
	notableLag = 100_000
	// A missed slot needs attention for so long.
	missShownFor = 7 * 24 * time.Hour
)

type alert struct {
	Spider string `json:"spider,omitempty"`
	Text   string `json:"text"`
	URL    string `json:"url,omitempty"`
}

type homeView struct {
	Attention []alert        `json:"attention"`
	Spiders   []*Status      `json:"spiders"`
	Report    *report.Report `json:"-"`
}

func (s *server) home(r *http.Request) (v homeView, err error) {
	v.Attention, v.Spiders = []alert{}, []*Status{}
	warn := func(spider, url, format string, args ...any) {
		v.Attention = append(v.Attention, alert{spider, s.short(s.Config.Secrets.Mask(fmt.Sprintf(format, args...))), url})
	}
	for _, c := range s.Config.Spiders {
		now, err := s.status(r.Context(), c)
		if err != nil {
			return v, err
		}
		switch v.Spiders = append(v.Spiders, now); {
		case now.Newest == nil:
		case now.Newest.State == batch.Held || now.Newest.State == batch.Stopped:
			warn(c.Name, batchURL(c.Name, now.Newest.Number), "Batch %d is %s (%s)", now.Newest.Number, now.Newest.State, export.Reason(&now.Newest.Record))
		}
		missed := slices.DeleteFunc(now.missed, func(m state.MissedSlot) bool { return m.Why == schedule.WhyPaused || time.Since(m.Slot) > missShownFor })
		if last := len(missed) - 1; last >= 0 {
			warn(c.Name, spiderURL(c.Name), "The slot at %s was missed: %s", s.when(missed[last].Slot), missed[last].Why)
		}
		if now.Paused {
			warn(c.Name, spiderURL(c.Name), "The schedule is paused")
		}
	}
	places, err := s.Places(r.Context())
	for _, p := range places {
		if p.Stuck != "" || p.Error != "" || p.Lag >= notableLag {
			warn(p.Spider, "", "The plugin %s is %s, with %s signals to go. %s", p.Subscriber, p.State(), humanize.Comma(p.Lag), p.Error)
		}
	}
	if err == nil && !isAPI(r) {
		ctx, cancel := context.WithTimeout(r.Context(), statsPatience)
		defer cancel()
		var statsErr error
		if v.Report, statsErr = s.readReport(ctx, report.Query{}); statsErr != nil {
			v.Report = nil
			warn("", "", "The stats cannot be read: %v", statsErr)
		}
	}
	return v, err
}

func (s *server) readReport(ctx context.Context, query report.Query) (*report.Report, error) {
	database, err := s.Stats(ctx)
	if err != nil {
		return nil, err
	}
	return report.New(ctx, database, query, s.Config.Zone)
}

func (s *server) report(r *http.Request) (*report.Report, error) {
	filter := stats.Filter{From: r.FormValue("from"), To: r.FormValue("to"), Source: r.FormValue("source"), Spider: r.FormValue("spider")}
	return s.readReport(r.Context(), report.Query{Filter: filter, By: stats.Period(r.FormValue("by"))})
}
