package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/batch"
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
	// Original is the rule as the config has it.
	Original string `json:"-"`
	// Fields are the task's, as a JSON object.
	Fields string `json:"fields"`

	// Error says what is wrong with the rule or the page. It is a result of the trial,
	// so the response is still a 200.
	Error  string        `json:"error,omitempty"`
	Result spider.Fields `json:"result,omitempty"`
	Source string        `json:"source,omitempty"`
	Trial  *engine.Trial `json:"-"`
	// Values are those that were typed to learn from, and Learnt says what came of them.
	Values string   `json:"-"`
	Learnt []string `json:"learnt,omitempty"`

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
	v.Original = v.Rule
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
	return s.withTrial(r, v), nil
}

func (s *server) withTrial(r *http.Request, v workbenchView) workbenchView {
	trial, err := s.tryDraft(r, &v)
	source := s.Config.Secrets.Mask(trial.Text)
	v.Source = strings.ToValidUTF8(source[:min(len(source), maxSourceBytes)], "")
	if err != nil {
		v.Error = s.Config.Secrets.Mask(err.Error())
	} else {
		v.Trial = &trial
		v.Result = spider.Fields(s.Config.Secrets.Mask(export.TrialRow(&trial).JSON()))
	}
	return v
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
	job, err := s.TrialJob(r.Context(), draft)
	if err != nil {
		return trial, err
	}
	task, err := s.workbenchTask(r.Context(), v, job)
	if err != nil {
		return trial, err
	}
	return engine.TryMerged(r.Context(), draft.Name, job, task)
}

// workbenchTask returns the task that the form asks for: by its URL, by its fields, or any one of its rule.
func (s *server) workbenchTask(ctx context.Context, v *workbenchView, job *batch.Job) (task spider.Task, err error) {
	fields, err := spider.ParseFields([]byte(cmp.Or(v.Fields, "{}")))
	if err != nil {
		return task, fmt.Errorf(`the task's fields must be like {"id": "7"}: %w`, err)
	}
	tasks := v.config.Tasks
	switch {
	case v.URL != "":
		task, err = engine.ScopedTask(ctx, v.Spider.store, job, v.URL)
	case tasks != nil && v.Page != tasks.Page:
		task, err = s.taskOfRule(ctx, v, job)
	case tasks != nil && !fields.Empty():
		if built, isBuilt := tasks.FromFields(fields); isBuilt {
			// The fields may have chosen the host.
			var scoped spider.Task
			scoped, err = engine.ScopedTask(ctx, v.Spider.store, job, built.URL)
			task = built
			task.Untrusted = scoped.Untrusted
		}
	}
	task.Page = v.Page
	task.Fields = task.Fields.Merge(fields)
	return task, err
}

// taskOfRule returns the task of a kept page, or else follows links from the first task to one.
func (s *server) taskOfRule(ctx context.Context, v *workbenchView, job *batch.Job) (task spider.Task, err error) {
	pages, err := s.KeptPages(ctx, v.config.Name)
	if err != nil {
		return task, err
	}
	for page, err := range pages.Scan(ctx, v.Page) {
		if err != nil {
			return task, err
		}
		return s.scoped(ctx, v, job, page.Task)
	}
	for range v.Pages {
		trial, err := engine.Try(ctx, v.config.Name, job, task, nil)
		if err != nil {
			return task, err
		}
		leadsThere := func(link engine.TrialLink) bool {
			return link.Left == "" && link.Page != trial.Task.Page && slices.Contains(v.config.Rules.Reachable(link.Page), v.Page)
		}
		at := slices.IndexFunc(trial.Links, leadsThere)
		if at < 0 {
			break
		}
		task, err = s.scoped(ctx, v, job, trial.Links[at].Task)
		if err != nil || task.Page == v.Page {
			return task, err
		}
	}
	return task, fmt.Errorf("no link from the first task leads to a page of %q, so give a URL", v.Page)
}

// scoped gives a task that a site chose no more trust than a link has.
func (s *server) scoped(ctx context.Context, v *workbenchView, job *batch.Job, task spider.Task) (spider.Task, error) {
	scoped, err := engine.ScopedTask(ctx, v.Spider.store, job, task.URL)
	task.Untrusted = scoped.Untrusted
	return task, err
}
