package config

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/recrawl/recrawl/internal/base/mongodb"
	"github.com/recrawl/recrawl/internal/command/strict"
	"github.com/recrawl/recrawl/plugins"
	"github.com/recrawl/recrawl/plugins/stats"
	"github.com/recrawl/recrawl/spider"
)

// StatsPlugin is the plugin that is always on.
const StatsPlugin = "stats"

const maxProcesses = 64

// NotifyPlugin is the shipped plugin that is given the problems, and no signals.
const NotifyPlugin = "notify"

// ScrapyPlugin is the `use` of a plugin that runs the spiders of a Scrapy project.
const ScrapyPlugin = "scrapy"

// A Plugin is one table under [plugins]. It has Use or Command.
type Plugin struct {
	Name string
	// File and Line are where its table stands. It runs in Dir, the folder of that file.
	File        string
	Line        int
	Dir         string
	Use         string
	Command     []string
	Spiders     []string // nil for all
	CallTimeout time.Duration
	Processes   int
	Settings    spider.Fields

	// spidersSet says that the config, not a default, gave Spiders.
	spidersSet bool
}

// Serves reports whether the plugin's signals, items and requests roles apply to a spider.
func (p *Plugin) Serves(name string) bool {
	return p.Spiders == nil || slices.Contains(p.Spiders, name)
}

// readPlugin reads a plugin's table. CheckSpider notes a name that is no spider's.
func (c *Config) readPlugin(name string, t *strict.Table, checkSpider func(strict.Value)) *Plugin {
	p := &Plugin{Name: name, File: t.Origin().File, Line: t.Line(), Dir: t.Dir()}
	p.CallTimeout = t.Get("call_timeout").Duration(0, time.Millisecond)
	p.Processes = t.Get("processes").Int(1, 1, maxProcesses)
	switch t.OneOf("command", "use") {
	case "command":
		p.Command = readCommand(t.Get("command"))
	case "use":
		p.Use = t.Get("use").Choice("", plugins.Optional()...)
	default:
		p.Use = name
		if !slices.Contains(plugins.Optional(), name) {
			t.Errorf("it needs command, or use with one of %s", strings.Join(plugins.Optional(), ", "))
		}
	}
	if served := t.Get("spiders"); served.Exists() {
		p.spidersSet = true
		p.Spiders = []string{} // an empty list serves none, while nil serves all
		for _, value := range served.List() {
			checkSpider(value)
			p.Spiders = append(p.Spiders, value.Text(""))
		}
	}

	if p.Processes > 1 && p.Use != "" && p.Use != ScrapyPlugin {
		t.Get("processes").Errorf("it is for a plugin that parses pages")
	}

	// All other keys are the plugin's own.
	var settings spider.Builder
	for key, value := range t.Rest() {
		settings.Add(key, spider.RawJSON(value.JSON()))
	}
	p.Settings = settings.Fields()
	if p.Use == NotifyPlugin {
		p.Settings = p.Settings.Merge(c.notifyDefaults(name).Without(t.Keys()...))
	}
	return p
}

// notifyDefaults keep the plugin's state beside the store. The machines of a fleet share
// it there, so that they send each alert and each report once between them.
func (c *Config) notifyDefaults(name string) spider.Fields {
	defaults := spider.NewFields("folder", filepath.Join(c.Data, "plugins", name))
	if mongodb.IsURI(c.Store) {
		defaults = defaults.With("mongo", c.Store)
	}
	return defaults
}

// readCommand takes a list of arguments, or one string to split at spaces.
func readCommand(value strict.Value) []string {
	command := value.Texts()
	if value.IsText() {
		command = strings.Fields(command[0])
	}
	if len(command) == 0 {
		value.Errorf("it is empty")
	}
	return command
}

// readStats sets where the stats are kept, which by default is beside the store,
// and returns the plugin that writes them.
func (c *Config) readStats(t *strict.Table) *Plugin {
	if uri := t.Get("mongo"); uri.Exists() {
		c.Stats.Mongo = uri.Text("")
		if !mongodb.IsURI(c.Stats.Mongo) {
			uri.Errorf("it must be a URI such as mongodb://host/database")
		}
	} else if mongodb.IsURI(c.Store) {
		c.Stats.Mongo = c.Store
	} else {
		c.Stats = stats.Location{File: filepath.Join(c.Store, "stats.db")}
	}
	settings, _ := json.Marshal(c.Stats) // a struct of strings cannot fail
	return &Plugin{Name: StatsPlugin, File: t.Origin().File, Line: t.Line(), Dir: c.Dir, Use: StatsPlugin, Settings: spider.Fields(settings)}
}

// Plugin returns a plugin by name, or nil.
func (c *Config) Plugin(name string) *Plugin {
	if at := slices.IndexFunc(c.Plugins, func(p *Plugin) bool { return p.Name == name }); at >= 0 {
		return c.Plugins[at]
	}
	return nil
}

// PluginNames lists the plugins in config order, after stats.
func (c *Config) PluginNames() (names []string) {
	for _, p := range c.Plugins {
		names = append(names, p.Name)
	}
	return names
}
