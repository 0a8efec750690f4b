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

// shownSource is how many bytes of a page the workbench shows.
const shownSource = 500_000

type workbenchView struct {
	Spider *Status  `json:"-"`
	Pages  []string `json:"pages"`
	Page   string   `json:"page"`
	Rule   string   `json:"rule"`
	URL    string   `json:"url"`
	// Fields are the task's, as a JSON object.
	Fields string `json:"fields"`

	// Error is of the rule or of the page, and is a result like any other.
	Error  string        `json:"error,omitempty"`
	Result spider.Fields `json:"result,omitempty"`
	Source string        `json:"source,omitempty"`
	Trial  *engine.Trial `json:"-"`

	config *config.Spider
}

func (s *server) workbench(r *http.Request) (v workbenchView, err error) {
	if v.config, v.Spider, err = s.named(r); err != nil {
		return v, err
	}
	if v.Pages, v.Page, v.URL = v.config.Rules.Names(), r.FormValue("page"), strings.TrimSpace(r.FormValue("url")); v.config.Tasks != nil {
		v.Page = cmp.Or(v.Page, v.config.Tasks.Page)
	}
	if len(v.Pages) > 0 && !slices.Contains(v.Pages, v.Page) {
		return v, refusal{fmt.Errorf("there is no page rule %q", v.Page), http.StatusNotFound}
	}
	v.Rule, v.Fields = s.Config.RuleTexts(v.config)[v.Page], strings.TrimSpace(r.FormValue("fields"))
	return v, nil
}

func (s *server) try(r *http.Request) (workbenchView, error) {
	v, err := s.workbench(r)
	if err != nil {
		return v, err
	}
	v.Rule = cmp.Or(r.FormValue("rule"), v.Rule)
	trial, err := s.tryDraft(r, &v)
	source := s.Config.Secrets.Mask(trial.Text)
	if v.Source = strings.ToValidUTF8(source[:min(len(source), shownSource)], ""); err != nil {
		v.Error = s.Config.Secrets.Mask(err.Error())
	} else {
		v.Trial, v.Result = &trial, spider.Fields(s.Config.Secrets.Mask(export.TrialRow(&trial).JSON()))
	}
	return v, nil
}

func (s *server) tryDraft(r *http.Request, v *workbenchView) (trial engine.Trial, err error) {
	draft := v.config
	if len(v.Pages) > 0 {
		if draft, err = s.Config.Draft(v.config, v.Page, v.Rule); err != nil {
			return trial, err
		}
	}
	fields, err := spider.ParseFields([]byte(cmp.Or(v.Fields, "{}")))
	if err != nil {
		return trial, fmt.Errorf(`the task's fields must be like {"id": "7"}: %w`, err)
	}
	job, err := s.TrialJob(r.Context(), draft)
	var task spider.Task
	if err == nil && v.URL != "" {
		task, err = engine.ScopedTask(r.Context(), v.Spider.store, job, v.URL)
	}
	if task.Page, task.Fields = v.Page, fields; err != nil {
		return trial, err
	}
	return engine.Try(r.Context(), draft.Name, job, task, nil)
}
