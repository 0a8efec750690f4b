package dashboard

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/spider"
)

// maxSourceBytes is how many bytes of a page the workbench shows.
const maxSourceBytes = 500_000

type workbenchView struct {
	Spider *Status  `json:"-"`
	Pages  []string `json:"pages"`
	Page   string   `json:"page"`
	Rule   string   `json:"rule"`
	URL    string   `json:"url"`
	// Fields are the task's, as a JSON object.
	Fields string `json:"fields"`

	// Error says what is wrong with the rule or the page. It is a result of the trial,
	// so the response is still a 200.
	Error  string        `json:"error,omitempty"`
	Result spider.Fields `json:"result,omitempty"`
	Source string        `json:"source,omitempty"`
	Trial  *engine.Trial `json:"-"`

	config *config.Spider
}

// workbench returns the form, filled in from the request and the config.
func (s *server) workbench(r *http.Request) (v workbenchView, err error) {
	v.config, v.Spider, err = s.spiderFromPath(r)
	if err != nil {
		return v, err
	}
	v.Pages = v.config.Rules.Names()
	v.Page = r.FormValue("page")
	v.URL = strings.TrimSpace(r.FormValue("url"))
	if v.config.Tasks != nil {
		v.Page = cmp.Or(v.Page, v.config.Tasks.Page)
	}
	if len(v.Pages) > 0 && !slices.Contains(v.Pages, v.Page) {
		return v, notFoundf("there is no page rule %q", v.Page)
	}
	v.Rule = s.Config.RuleTexts(v.config)[v.Page]
	v.Fields = strings.TrimSpace(r.FormValue("fields"))
	return v, nil
}

// try returns the form with the result of trying its rule on a page.
func (s *server) try(r *http.Request) (workbenchView, error) {
	v, err := s.workbench(r)
	if err != nil {
		return v, err
	}
	v.Rule = cmp.Or(r.FormValue("rule"), v.Rule)
	trial, err := s.tryDraft(r, &v)
	source := s.Config.Secrets.Mask(trial.Text)
	v.Source = strings.ToValidUTF8(source[:min(len(source), maxSourceBytes)], "")
	if err != nil {
		v.Error = s.Config.Secrets.Mask(err.Error())
	} else {
		v.Trial = &trial
		v.Result = spider.Fields(s.Config.Secrets.Mask(export.TrialRow(&trial).JSON()))
	}
	return v, nil
}

// tryDraft fetches the form's page, and parses it with the form's rule in place of the config's.
func (s *server) tryDraft(r *http.Request, v *workbenchView) (trial engine.Trial, err error) {
	draft := v.config
	if len(v.Pages) > 0 {
		draft, err = s.Config.Draft(v.config, v.Page, v.Rule)
		if err != nil {
			return trial, err
		}
	}
	fields, err := spider.ParseFields([]byte(cmp.Or(v.Fields, "{}")))
	if err != nil {
		return trial, fmt.Errorf(`the task's fields must be like {"id": "7"}: %w`, err)
	}
	job, err := s.TrialJob(r.Context(), draft)
	if err != nil {
		return trial, err
	}
	var task spider.Task
	if v.URL != "" {
		task, err = engine.ScopedTask(r.Context(), v.Spider.store, job, v.URL)
		if err != nil {
			return trial, err
		}
	}
	task.Page = v.Page
	task.Fields = fields
	return engine.Try(r.Context(), draft.Name, job, task, nil)
}
