package dashboard

import (
	"context"
	"net/http"

	"github.com/recrawl/recrawl/internal/command/report"
	"github.com/recrawl/recrawl/stats"
)

func (s *server) readReport(ctx context.Context, query report.Query) (*report.Report, error) {
	found, err := report.Read(ctx, s.problems, query)
	if err != nil {
		return nil, err
	}
	err = found.Judge(ctx)
	return found, err
}

func (s *server) report(r *http.Request) (*report.Report, error) {
	filter := stats.Filter{From: r.FormValue("from"), To: r.FormValue("to"), Source: r.FormValue("source"), Spider: r.FormValue("spider")}
	query := report.Query{Filter: filter, By: stats.Period(r.FormValue("by")), Owner: r.FormValue("owner"), Tag: r.FormValue("tag")}
	return s.readReport(r.Context(), query)
}
