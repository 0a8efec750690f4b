package dashboard

import (
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/problem"
)

// A question is asked before a button does what cannot be undone, or what the user may not expect.
type question struct {
	Title, Text string
	Answers     []answer
	Back        string
}

type answer struct{ Label, URL, Class string }

// questionFor returns nil if the action needs none.
func (s *server) questionFor(r *http.Request, v *Status) *question {
	query := r.URL.Query()
	query.Set("confirmed", "1")
	q := &question{Back: spiderURL(v.Name)}
	goOn := func(label, class string) {
		q.Answers = append(q.Answers, answer{label, r.URL.EscapedPath() + "?" + query.Encode(), class})
	}
	action := r.PathValue("action")
	opens := action == "run" || action == "reparse"
	if text, canReload := s.describeEdit(); opens && text != "" {
		q.Title = "The config has changed"
		q.Text = text
		if canReload {
			q.Answers = append(q.Answers, answer{"Reload the config", "/reload", "main"})
		}
		goOn("Go on with the old one", "")
		return q
	}
	newest := v.Newest
	switch {
	case newest == nil:
		return nil
	case action == "accept" && newest.State == batch.Held:
		q.Title = fmt.Sprintf("Accept batch %d?", newest.Number)
		q.Text = problem.LossByAccepting(&newest.Record)
		goOn("Accept it", "danger")
	case action == "cancel":
		q.Title = fmt.Sprintf("Stop batch %d of %s?", newest.Number, v.Name)
		q.Text = "Retry can go on with it later."
		goOn("Stop it", "danger")
	case opens && newest.State == batch.Stopped:
		q.Title = fmt.Sprintf("Leave batch %d unfinished?", newest.Number)
		q.Text = fmt.Sprintf("It was stopped with %s of its %s tasks done. Once a new batch has opened, it cannot be retried.",
			humanize.Comma(newest.Counts.Done), humanize.Comma(newest.Counts.Tasks))
		q.Answers = []answer{{"Retry it", fmt.Sprintf("%s/retry?batch=%d", spiderURL(v.Name), newest.Number), "main"}}
		goOn("Open a new batch", "danger")
	default:
		return nil
	}
	return q
}

// describeEdit says how the config's files differ from what is served, or returns "". It
// looks at them itself, since they may have been saved a moment ago.
func (s *server) describeEdit() (text string, canReload bool) {
	if served, _ := s.ServeState(); !s.Config.Changed() && served.Edit.Since.IsZero() {
		return "", false
	}
	newer, err := config.Load(s.Config.Path)
	if err == nil && !s.Config.Differs(newer) {
		return "", false
	}
	if err == nil {
		err = s.Config.Refusal(newer)
	}
	if err != nil {
		return "It is bad, so serve still runs the old one: " + s.Config.Secrets.Mask(err.Error()), false
	}
	return "serve still runs the old one. A reload takes the new one, and then you can choose again.", true
}

// askReload answers before the reload, which ends this server.
func (s *server) askReload(w http.ResponseWriter, r *http.Request) {
	const answerTime = 200 * time.Millisecond
	time.AfterFunc(answerTime, s.reload)
	w.Header().Set("Refresh", "3; url=/")
	s.render(w, r, http.StatusAccepted, "reloading", map[string]bool{"reloading": true})
}
