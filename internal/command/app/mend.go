package app

import (
	"context"
	"fmt"
	"iter"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/repair"
	"github.com/recrawl/recrawl/internal/command/teach"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/kept"
)

// Learn runs a job on the pages of its spider. It changes nothing.
func (a *App) Learn(ctx context.Context, job *teach.Job) (*teach.Result, error) {
	site, err := a.openSite(ctx, job.Spider)
	if err != nil {
		return nil, err
	}
	defer site.Close()
	job.Site = site
	return job.Run(ctx)
}

// Repair finds rules under which a spider's newest pages give its baseline's values. It changes nothing.
func (a *App) Repair(ctx context.Context, name string) (*repair.Report, error) {
	s, err := a.Config.Spider(name)
	if err != nil {
		return nil, err
	}
	if s.Plugin != "" {
		return nil, fmt.Errorf("the plugin %s reads the pages of %s; mend its code, and then reparse", s.Plugin, name)
	}
	history, err := a.StoreForReading(ctx, name)
	if err != nil {
		return nil, err
	}
	site, err := a.openSite(ctx, s)
	if err != nil {
		return nil, err
	}
	defer site.Close()
	pages := s.Settings.Unread().Table().Get("pages")
	job := repair.Job{Pages: pages, Rules: s.Rules, FirstRule: s.Tasks.Page, Zone: a.Config.Zone, Store: history, Site: site}
	return job.Run(ctx)
}

// A site gives a spider's kept pages, and fetches others as a batch would.
type site struct {
	*engine.PageFetcher
	pages *kept.Reader
}

func (a *App) openSite(ctx context.Context, s *config.Spider) (*site, error) {
	job, err := a.TrialJob(ctx, s)
	if err != nil {
		return nil, err
	}
	pages, err := a.KeptPages(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	fetcher, err := engine.NewPageFetcher(s.Name, job)
	if err != nil {
		return nil, err
	}
	return &site{PageFetcher: fetcher, pages: pages}, nil
}

func (s *site) Kept(ctx context.Context, request store.RequestID) (*kept.Page, error) {
	return s.pages.Get(ctx, request)
}

func (s *site) AllKept(ctx context.Context, rule string) iter.Seq2[*kept.Page, error] {
	return s.pages.Scan(ctx, rule)
}
