package config

import (
	"maps"
	"slices"

	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/spider"
)

// RuleTexts returns each page rule as TOML, with no secret in it.
func (c *Config) RuleTexts(s *Spider) map[string]string {
	texts := map[string]string{}
	style := strict.Style{Mask: c.Secrets.Mask}
	for name, page := range s.Settings.Unread().Table().Get("pages").Table().Rest() {
		texts[name] = style.TOML(page, "spiders", s.Name, "pages", name)
	}
	return texts
}

// Merged returns a spider with all that it inherits as TOML, with no secret in it.
// A comment says where each inherited value is written.
func (c *Config) Merged(s *Spider) string {
	style := strict.Style{
		Mask: func(text string) string { return c.mask(s, text) },
		Comment: func(value strict.Value) string {
			if origin := value.Origin(); origin.Keys[0] != "spiders" {
				return origin.String()
			}
			return ""
		},
	}
	text := style.TOML(s.Settings.Without("pages"), "spiders", s.Name)
	for name, page := range s.Settings.Unread().Table().Get("pages").Table().Rest() {
		text += "\n" + style.TOML(page, "spiders", s.Name, "pages", name)
	}
	return text
}

// Draft returns a copy of a spider with one of its RuleTexts replaced. The draft
// cannot read the environment.
func (c *Config) Draft(s *Spider, page, text string) (*Spider, error) {
	others := c.RuleTexts(s)
	delete(others, page)
	for _, name := range slices.Sorted(maps.Keys(others)) {
		text += "\n" + others[name]
	}
	document, root, err := strict.Parse("rule", []byte(text))
	if err != nil {
		return nil, err
	}
	document.KeepVariables = true
	document.Scope = template.Scope{Vars: c.draftVars(s), Zone: c.Zone}
	pages := root.Get("spiders").Table().Get(s.Name).Table().Get("pages")
	draft := *s
	draft.Rules = rules.Compile(pages, c.Zone, s.charset)
	pages.Table().Require(page)
	return &draft, document.Err()
}

// draftVars returns a spider's vars without their secrets, and with each ${NAME} unexpanded.
func (c *Config) draftVars(s *Spider) (vars spider.Fields) {
	document, settings := s.Settings.Apart()
	document.KeepVariables = true
	for name, value := range settings.Table().Get("vars").Table().Rest() {
		if value.IsText() {
			vars = vars.With(name, c.mask(s, value.Text("")))
		} else {
			vars = vars.With(name, spider.RawJSON(c.Secrets.Mask(string(value.JSON()))))
		}
	}
	return vars
}
