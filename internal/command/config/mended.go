package config

import (
	"fmt"
	"maps"
	"slices"

	"github.com/recrawl/recrawl/internal/base/secret"
)

// Upstream returns the spider whose items are this one's tasks, or "".
func (s *Spider) Upstream() string {
	if s.Tasks == nil {
		return ""
	}
	return s.Tasks.Upstream
}

// OtherProblems returns those of Problems that are no faulty spider's, such as that of a file which cannot be read.
func (c *Config) OtherProblems() []string {
	return slices.DeleteFunc(c.Problems(), func(problem string) bool {
		return slices.ContainsFunc(c.Faulty, func(f *FaultySpider) bool { return slices.Contains(f.Problems, problem) })
	})
}

// WithMended returns a copy of c that has also the spiders which a newer reading of the files
// has mended, and those spiders. It takes no other edit, so the spiders that run can go on.
func (c *Config) WithMended(newer *Config) (merged *Config, mended []*Spider) {
	merged = new(*c)
	merged.Spiders = slices.Clone(c.Spiders)
	merged.Plugins = slices.Clone(c.Plugins)
	merged.byName = maps.Collect(maps.All(c.byName))
	merged.Secrets = secret.Union(c.Secrets, newer.Secrets)
	// A spider may come before its upstream spider, and then needs another pass.
	for before := -1; before < len(mended); {
		before = len(mended)
		for _, s := range newer.Spiders {
			if merged.byName[s.Name] == nil && c.hadFault(s.Name) && merged.adopt(s, newer) {
				mended = append(mended, s)
			}
		}
	}
	merged.Faulty = nil
	merged.problems = newer.OtherProblems()
	for _, old := range c.Faulty {
		if still := merged.stillFaulty(old, newer); still != nil {
			merged.Faulty = append(merged.Faulty, still)
			merged.problems = append(merged.problems, still.Problems...)
		}
	}
	merged.disk = newer.disk
	return merged, mended
}

// hadFault reports whether a spider that cannot run may have been kept from it by a fault.
func (c *Config) hadFault(name string) bool {
	return c.faulty(name) != nil || len(c.disk.unreadable) > 0
}

func (c *Config) faulty(name string) *FaultySpider {
	if at := slices.IndexFunc(c.Faulty, func(f *FaultySpider) bool { return f.Name == name }); at >= 0 {
		return c.Faulty[at]
	}
	return nil
}

// adopt adds a spider of a newer config, and the plugins that only it has needed so far. It
// reports false if the spider counts on something that differs in c.
func (c *Config) adopt(s *Spider, newer *Config) bool {
	hasUpstream := s.Upstream() == "" || c.byName[s.Upstream()] != nil
	if !hasUpstream || c.Store != newer.Store || c.Zone.String() != newer.Zone.String() {
		return false
	}
	var added []*Plugin
	for _, p := range newer.Plugins {
		old := c.Plugin(p.Name)
		isUsed := p.Serves(s.Name) || p.Name == s.Plugin
		switch {
		case old != nil && old.Serves(s.Name) != p.Serves(s.Name):
			return false
		case !isUsed:
		case old == nil:
			added = append(added, p)
		case !old.startsLike(p):
			return false
		}
	}
	c.Plugins = append(c.Plugins, added...)
	c.Spiders = append(c.Spiders, s)
	c.byName[s.Name] = s
	return true
}

func (p *Plugin) startsLike(other *Plugin) bool {
	return p.Use == other.Use && p.Dir == other.Dir && slices.Equal(p.Command, other.Command) &&
		p.CallTimeout == other.CallTimeout && p.Processes == other.Processes && p.Settings.JSON() == other.Settings.JSON()
}

// stillFaulty returns what is now wrong with a spider that was faulty, or nil if it has been adopted or removed.
func (c *Config) stillFaulty(old *FaultySpider, newer *Config) *FaultySpider {
	switch {
	case c.byName[old.Name] != nil:
		return nil
	case newer.byName[old.Name] != nil:
		still := *old
		still.Problems = []string{c.Path + ": spider " + old.Name + " is mended, but needs other edits that only a reload takes; send SIGHUP"}
		return &still
	default:
		return newer.faulty(old.Name)
	}
}

// Differs reports whether a newer reading of the files has other settings, and not just other comments or layout.
func (c *Config) Differs(newer *Config) bool {
	top := func(c *Config) string {
		return fmt.Sprint(c.Zone, c.Store, c.Browser, c.Stats, c.Listen, c.Token, c.MaxRunning, c.KeepPages, c.FileStorage,
			len(c.Spiders), len(c.Plugins))
	}
	spiderDiffers := func(s *Spider) bool {
		old := c.byName[s.Name]
		return old == nil || old.Settings.Digest() != s.Settings.Digest()
	}
	pluginDiffers := func(p *Plugin) bool {
		old := c.Plugin(p.Name)
		return old == nil || !old.startsLike(p) || !slices.Equal(old.Spiders, p.Spiders)
	}
	return top(c) != top(newer) || slices.ContainsFunc(newer.Spiders, spiderDiffers) || slices.ContainsFunc(newer.Plugins, pluginDiffers)
}

// Refusal returns the faults of a spider that can run in c, and would be set aside in a newer config.
func (c *Config) Refusal(newer *Config) error {
	for _, faulty := range newer.Faulty {
		if c.byName[faulty.Name] != nil {
			return &Error{Problems: faulty.Problems}
		}
	}
	return nil
}
