package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/problem"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// An endsView lists a batch's failed, gone or skipped tasks, or its dropped items.
type endsView struct {
	listing
	Kind string      `json:"kind"`
	Ends []state.End `json:"rows"`
}

// Kinds lists what can be listed. The first is the default.
func (endsView) Kinds() []string { return []string{"failed", "gone", "skipped", "dropped"} }

// Changes lists what a diff can be filtered by.
func (listing) Changes() []string { return []string{"added", "changed", "removed", "unknown"} }

func (s *server) ends(r *http.Request) (v endsView, err error) {
	v.Query = r.URL.Query()
	v.Kind = cmp.Or(r.FormValue("kind"), v.Kinds()[0])
	if !slices.Contains(v.Kinds(), v.Kind) {
		return v, badRequestf("kind must be one of %s", strings.Join(v.Kinds(), ", "))
	}
	if v.requestedBatch, err = s.batchFromPath(r); err != nil {
		return v, err
	}
	wanted := r.FormValue("cause")
	query := state.EndQuery{After: r.FormValue("after"), Limit: pageRows, Timeout: 2 * scanTimeout}
	query.IsWanted = func(cause string) bool {
		cause = s.Config.Secrets.Mask(cause)
		return wanted == "" || cause == wanted || problem.CauseOf(cause) == wanted
	}
	var ends []state.End
	if v.Kind == "dropped" {
		ends, v.Next, err = state.Drops(r.Context(), v.Spider.store, &v.Batch.Record, query)
	} else {
		ends, v.Next, err = state.TaskEnds(r.Context(), v.Spider.store, v.Batch.Number, extensions.Outcome(v.Kind), query)
	}
	v.Ends = []state.End{}
	for _, end := range ends {
		v.Ends = append(v.Ends, state.End{URL: s.Config.Secrets.Mask(end.URL), Key: end.Key, Cause: s.Config.Secrets.Mask(end.Cause)})
	}
	return v, err
}
