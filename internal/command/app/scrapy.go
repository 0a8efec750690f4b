package app

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/scrapy"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

type scrapySpiderWithLogin struct {
	*scrapy.Spider
	spider.Authenticator
}

func (a *App) isScrapy(s *config.Spider) bool {
	plugin := a.Config.Plugin(s.Plugin)
	return plugin != nil && plugin.Use == config.ScrapyPlugin
}

// ScrapyProject returns the project of a plugin, and what it has now.
func (a *App) ScrapyProject(ctx context.Context, p *config.Plugin) (*scrapy.Project, *scrapy.Description, error) {
	project, err := a.projects.get(ctx, p.Name, func() (*scrapy.Project, error) {
		spec, err := a.pluginSpec(p)
		if err != nil {
			return nil, err
		}
		project, err := scrapy.NewProject(spec, a.Log)
		if err != nil {
			return nil, faultAt(p, fmt.Errorf("plugin %s: %w", p.Name, err))
		}
		a.closeLater(project.Close)
		return project, nil
	})
	if err != nil {
		return nil, nil, causedError{err, CausePlugin}
	}
	description, err := project.Describe(ctx)
	if err != nil {
		return nil, nil, causedError{fmt.Errorf("plugin %s: %w", p.Name, err), CausePlugin}
	}
	return project, description, nil
}

// attachScrapy makes the project's spider of the same name the job's. Its pipelines and middlewares run before any other.
func (a *App) attachScrapy(ctx context.Context, job *batch.Job, s *config.Spider, isTrial bool) error {
	project, description, err := a.ScrapyProject(ctx, a.Config.Plugin(s.Plugin))
	if err != nil {
		return err
	}
	described := description.Spiders[s.Name]
	var faults []string
	if described == nil {
		hint := strict.Suggest(s.Name, slices.Sorted(maps.Keys(description.Spiders)))
		faults = append([]string{"the Scrapy project has no spider of that name; " + hint}, description.Broken...)
	} else {
		faults = described.Faults
	}
	if len(faults) > 0 {
		return causedError{&config.Error{Problems: []string{"spider " + s.Name + ": " + strings.Join(faults, "; ")}}, CausePlugin}
	}
	code, err := project.Spider(described, s.Name, s.Vars, isTrial)
	if err != nil {
		return err
	}
	code.FirstTasks = a.startFromSource(s.Tasks)
	described.Defaults.Apply(job, func(key string) bool { return s.Settings.Unread().Table().Get(key).Exists() })
	job.Spider = code
	if s.Login != nil {
		job.Spider = scrapySpiderWithLogin{code, s.Login}
	}
	job.Middleware = append([]extensions.RequestProcessor{code}, job.Middleware...)
	if described.SeesItems {
		job.Pipeline = append([]extensions.ItemProcessor{code}, job.Pipeline...)
	}
	if !isTrial {
		job.Subscribers[s.Plugin] = code
	}
	return nil
}

// ScrapyWarnings names what a Scrapy spider has that will not work. TrialJob tells of any error.
func (a *App) ScrapyWarnings(ctx context.Context, s *config.Spider) (warnings []string) {
	if !a.isScrapy(s) {
		return nil
	}
	_, description, err := a.ScrapyProject(ctx, a.Config.Plugin(s.Plugin))
	if err != nil || description.Spiders[s.Name] == nil {
		return nil
	}
	for _, warning := range description.Spiders[s.Name].Warnings {
		warnings = append(warnings, "spider "+s.Name+": "+warning)
	}
	return warnings
}
