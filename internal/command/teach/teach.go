// Package teach turns a user's examples into a page rule of a spider. It gets the pages, lets
// package learn search them, and works out the change to the config.
package teach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/repair"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// A Job is one rule to learn.
type Job struct {
	Spider *config.Spider
	// Rule names the page rule. If it is empty, the examples decide.
	Rule     string
	Examples []Example
	// List says that each example's page has rows, though only one of them is given.
	List bool
	Zone *time.Location
	Site repair.Site
}

// An Example is a page, and some of the items that it should give.
type Example struct {
	// Task has no URL if it stands for the spider's first task.
	Task spider.Task
	// Page is set if the page is at hand, as a saved file is.
	Page  *spider.Response
	Items []spider.Fields
}

// A Result is a learnt rule, with the change that puts it into the config.
type Result struct {
	learn.Rule
	Spider, Name string
	// IsList says that the fields were tried on rows, and not on whole pages.
	IsList bool
	Patch  repair.Patch
}

// defaultRule is the name of a spider's first rule, if nothing else names it.
const defaultRule = "item"

// Run learns the rule. It changes nothing.
func (j *Job) Run(ctx context.Context) (*Result, error) {
	if j.Spider.Plugin != "" {
		return nil, fmt.Errorf("the plugin %s reads the pages of %s, so it has no rules to learn", j.Spider.Plugin, j.Spider.Name)
	}
	if len(j.Examples) == 0 {
		return nil, errors.New("there is no example")
	}
	result := &Result{Spider: j.Spider.Name, Name: cmp.Or(j.Rule, j.likeliestRule())}
	pages := &pageSource{Job: j, rule: result.Name}
	if err := pages.gather(ctx); err != nil {
		return nil, err
	}
	old := j.rules().Get(result.Name)
	result.Rule = j.lesson(old, pages).Learn()
	// The user's values are today's, and a kept page may be older.
	if len(result.Missing) > 0 && pages.refresh(ctx) {
		result.Rule = j.lesson(old, pages).Learn()
	}
	result.IsList = result.Each != nil || old.Table().Get("each").Exists()
	if len(result.Fields) > 0 {
		j.patch(result, old)
	}
	return result, ctx.Err()
}

func (j *Job) settings() *strict.Table { return j.Spider.Settings.Unread().Table() }

func (j *Job) rules() *strict.Table { return j.settings().Get("pages").Table() }

// likeliestRule is the rule that has most of the examples' fields, or else the only one with
// fields, or else that of the first tasks.
func (j *Job) likeliestRule() string {
	best := cmp.Or(j.Spider.Tasks.Page, defaultRule)
	most := 0
	var withFields []string
	for name, rule := range j.rules().Rest() {
		fields := rule.Table().Get("fields").Table().Keys()
		if len(fields) > 0 {
			withFields = append(withFields, name)
		}
		shared := 0
		for field := range j.Examples[0].Items[0].All() {
			if slices.Contains(fields, field) {
				shared++
			}
		}
		if shared > most {
			best = name
			most = shared
		}
	}
	if most == 0 && len(withFields) == 1 && j.Examples[0].Task.URL != "" {
		return withFields[0]
	}
	return best
}

func (j *Job) lesson(old strict.Value, pages *pageSource) *learn.Lesson {
	each := old.Table().Get("each")
	lesson := &learn.Lesson{Zone: j.Zone, Others: pages.others, List: j.List || each.Exists()}
	lesson.Detail = !lesson.List && old.Table().Get("fields").Exists()
	if each.Exists() {
		lesson.Each = repair.Selector(each, j.Zone)
	}
	for i, example := range j.Examples {
		lesson.Examples = append(lesson.Examples, learn.Example{Scope: pages.examples[i].scope, Items: example.Items})
	}
	return lesson
}
