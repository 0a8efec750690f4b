package dashboard

import (
	"context"
	"net/http"

	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/stats"
)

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
