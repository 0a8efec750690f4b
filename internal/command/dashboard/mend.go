package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/command/teach"
)

// A repairView is what `repair` would change. Error is a result too, so the response is still a 200.
type repairView struct {
	Spider string   `json:"spider"`
	Lines  []string `json:"evidence"`
	Diff   string   `json:"diff"`
	Error  string   `json:"error,omitempty"`
}

// DiffLines keeps the end of each line.
func (v repairView) DiffLines() []string { return slices.Collect(strings.Lines(v.Diff)) }

func (s *server) repair(r *http.Request) (v repairView, err error) {
	c, _, err := s.spiderFromPath(r)
	if err != nil {
		return v, err
	}
	v.Spider = c.Name
	report, err := s.Repair(r.Context(), c.Name)
	if err == nil {
		for _, line := range report.Lines() {
			v.Lines = append(v.Lines, s.Config.Secrets.Mask(line))
		}
		v.Diff, err = report.Patch.Diff()
		v.Diff = s.Config.Secrets.Mask(v.Diff)
	}
	if err != nil {
		v.Error = s.Config.Secrets.Mask(err.Error())
	}
	return v, nil
}

// learn puts the selectors for the typed values into the form's rule, and tries that.
func (s *server) learn(r *http.Request) (workbenchView, error) {
	v, err := s.workbench(r)
	if err != nil {
		return v, err
	}
	v.Rule = cmp.Or(r.FormValue("rule"), v.Rule)
	v.Values = r.FormValue("values")
	if err := s.learnValues(r, &v); err != nil {
		v.Error = s.Config.Secrets.Mask(err.Error())
		return v, nil
	}
	return s.withTrial(r, v), nil
}

func (s *server) learnValues(r *http.Request, v *workbenchView) error {
	var words []string
	for line := range strings.Lines(v.Values) {
		if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(line) != "" {
			words = append(words, strings.TrimSpace(name)+"="+strings.TrimSpace(value))
		}
	}
	items, err := teach.Items(words)
	if err != nil {
		return err
	}
	job, err := s.TrialJob(r.Context(), v.config)
	if err != nil {
		return err
	}
	task, err := s.workbenchTask(r.Context(), v, job)
	if err != nil {
		return err
	}
	examples := []teach.Example{{Task: task, Items: items}}
	result, err := s.Learn(r.Context(), &teach.Job{Spider: v.config, Rule: v.Page, Examples: examples, Zone: s.Config.Zone})
	if err != nil {
		return err
	}
	v.Learnt = result.Evidence()
	edited, err := result.EditText(v.Rule)
	v.Rule = cmp.Or(edited, v.Rule)
	return err
}
