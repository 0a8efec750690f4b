package rules

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/spider"
)

// allFollows lists a rule's follows in the order of the config, the one that merges among them.
func (rule *rule) allFollows() []*follow {
	all := slices.Clone(rule.follows)
	if rule.merge != nil {
		all = slices.Insert(all, rule.mergeIndex, rule.merge)
	}
	return all
}

// Reachable lists a rule and those that its follows lead to, nearest first.
func (r *Rules) Reachable(first string) []string {
	names := []string{first}
	for i := 0; i < len(names) && r.pages[names[i]] != nil; i++ {
		for _, f := range r.pages[names[i]].allFollows() {
			if !slices.Contains(names, f.page) {
				names = append(names, f.page)
			}
		}
	}
	return names
}

// InCrawlOrder lists all rules, each after one that leads to it.
func (r *Rules) InCrawlOrder(first string) []string {
	names := r.Reachable(first)
	for _, name := range r.names {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Merges reports whether a rule's items are completed on another page.
func (r *Rules) Merges(name string) bool { return r.pages[name].merge != nil }

// Starters lists the rules whose items are completed on the pages of the named one, which may be itself.
func (r *Rules) Starters(name string) (starters []string) {
	for _, first := range r.names {
		last := r.pages[first]
		for last.merge != nil {
			last = r.pages[last.merge.page]
		}
		if last.name == name {
			starters = append(starters, first)
		}
	}
	return starters
}

// Link returns the task that one of a rule's follows would make of a match with this text.
func (r *Rules) Link(page *spider.Response, rule string, index int, match string) (task spider.Task, isLink bool) {
	f := r.pages[rule].allFollows()[index]
	others := (&pageParser{Rules: r, page: page}).lookup()
	task, err := f.request.Task(func(name string) gjson.Result {
		if name == "value" {
			return template.Value(match)
		}
		return others(name)
	}, match)
	if err != nil || match == "" {
		return task, false
	}
	task.Page = f.page
	task.Fields = page.Task.Fields.Without("url")
	task.URL, isLink = page.Resolve(task.URL)
	return task, isLink && (f.match == nil || f.match.MatchString(task.URL))
}
