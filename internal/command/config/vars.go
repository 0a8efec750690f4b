package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// readVars reads a spider's vars. It also returns the overrides as strings to look for secrets in.
func readVars(table *strict.Table, overrides map[string]string) (spider.Fields, []strict.Expansion) {
	var vars spider.Builder
	for name, value := range table.Rest() {
		if lone, _ := template.Parse("{" + name + "}").Lone(); lone != name {
			value.Errorf("a template could not read it; a name has letters, digits, _ and -")
		}
		if _, overridden := overrides[name]; !overridden {
			vars.Add(name, spider.RawJSON(value.JSON()))
		}
	}
	var texts []strict.Expansion
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		text := overrides[name]
		written := table.Get(name)
		texts = append(texts, strict.Expansion{Path: written.Path, Text: text})
		// A number stays a number.
		if written.Exists() && !written.IsText() && json.Valid([]byte(text)) {
			vars.Add(name, spider.RawJSON(text))
		} else {
			vars.Add(name, text)
		}
	}
	return vars.Fields(), texts
}

// builtInNames are those that the rules and the task sources give some of their templates.
var builtInNames = []string{"url", "host", "value"}

// keepPlaceholders keeps the placeholders that only the columns of the task source could give.
func (c *Config) keepPlaceholders(s *Spider, all []strict.Placeholder) {
	prefix := "spiders." + s.Name + "."
	given := slices.Concat(builtInNames, s.Rules.FieldNames())
	for _, p := range all {
		setting := strings.TrimPrefix(p.Path, prefix)
		readsPages := strings.HasPrefix(setting, "pages.") || setting == "source" && c.itemsComeFromRules(s)
		readsRow := strings.HasPrefix(setting, "tasks.") && inRequest.MatchString(setting)
		if readsPages && !slices.Contains(given, p.Name) || readsRow && p.Name != "url" {
			s.placeholders = append(s.placeholders, p)
		}
	}
}

// itemsComeFromRules reports whether no plugin can add a field to the spider's items.
func (c *Config) itemsComeFromRules(s *Spider) bool {
	mayAddFields := func(p *Plugin) bool { return p.Command != nil && p.Serves(s.Name) }
	return s.Plugin == "" && !slices.ContainsFunc(c.Plugins, mayAddFields)
}

// unknownNames returns a fault for each placeholder that nothing gives, if the tasks have these columns.
func (s *Spider) unknownNames(columns []string) (faults []fault) {
	for _, p := range s.placeholders {
		if slices.Contains(columns, p.Name) {
			continue
		}
		known := slices.Concat(s.Settings.Scope().Names(), columns)
		if !strings.HasPrefix(p.Path, "spiders."+s.Name+".tasks.") {
			known = slices.Concat(known, s.Rules.FieldNames(), builtInNames)
		}
		text := fmt.Sprintf("nothing gives {%s}: it is no var, column or field; %s", p.Name, strict.Suggest(p.Name, known))
		faults = append(faults, fault{Problem: strict.Problem{Origin: p.Origin, Path: p.Path, Text: text}})
	}
	return faults
}

// UnknownNames tells of each placeholder that nothing can give. Columns holds, for each spider to
// look at, the fields of its first tasks, or nil if they are not known.
func (c *Config) UnknownNames(columns map[string][]string) []string {
	var faults []fault
	for _, s := range c.Spiders {
		own, asked := columns[s.Name]
		if upstream := c.byName[s.upstream()]; asked && upstream != nil && c.itemsComeFromRules(upstream) {
			own = upstream.Rules.Columns("")
		}
		if own != nil {
			for _, f := range s.unknownNames(own) {
				faults = append(faults, f.metBy(s.Name))
			}
		}
	}
	return c.tell(faults)
}
