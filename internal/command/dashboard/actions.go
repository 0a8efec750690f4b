package dashboard

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// act handles a button such as Run now. It only changes the spider's state: `serve`
// notices the change, and does the work.
func (s *server) act(w http.ResponseWriter, r *http.Request) {
	c, v, err := s.spiderFromPath(r)
	if err == nil && !isAPI(r) && r.FormValue("confirmed") == "" {
		if q := s.questionFor(r, v); q != nil {
			s.render(w, r, http.StatusOK, "question", q)
			return
		}
	}
	if err == nil {
		// The store for reading may be a stand-in, if `serve` has yet to make the file.
		v.store, err = s.Store(r.Context(), c.Name)
	}
	if err == nil {
		err = applyAction(r, c, v)
	}
	if err == nil {
		v, err = s.status(r.Context(), c)
	}
	switch {
	case err != nil:
		s.fail(w, r, err)
	case isAPI(r):
		s.render(w, r, http.StatusOK, "", v)
	case r.Header.Get("Sec-Fetch-Site") == "same-origin" && r.Referer() != "" && !strings.HasSuffix(r.Referer(), "/repair") &&
		!strings.Contains(r.Referer(), r.URL.Path):
		http.Redirect(w, r, r.Referer(), http.StatusSeeOther)
	default:
		http.Redirect(w, r, spiderURL(c.Name), http.StatusSeeOther)
	}
}

// applyAction carries out the action that the path names.
func applyAction(r *http.Request, c *config.Spider, v *Status) (err error) {
	ctx := r.Context()
	action := r.PathValue("action")
	// A button names the batch that its page showed, and must not act on a newer one.
	shown := r.FormValue("batch")
	if shown != "" && v.Newest != nil && shown != strconv.Itoa(v.Newest.Number) {
		return &batch.StateError{Record: v.Newest.Record, Wanted: "it has opened since that page was shown"}
	}
	switch action {
	case "run":
		_, err = state.Open(ctx, v.store, engine.Plan(c.Job))
	case "reparse":
		_, err = state.OpenReparse(ctx, v.store, engine.Plan(c.Job))
	case "pause", "resume":
		err = state.SetPaused(ctx, v.store, action == "pause")
	case "cancel":
		_, err = batch.Cancel(ctx, v.store)
	case "retry":
		_, err = batch.Retry(ctx, v.store)
	case "accept":
		_, err = batch.Accept(ctx, v.store)
	default:
		err = notFoundf("there is no action %q", action)
	}
	return err
}
