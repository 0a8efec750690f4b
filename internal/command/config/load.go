package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/internal/command/strict"
)

// A loader makes a Config of its files, and keeps each fault with the spiders that it concerns.
type loader struct {
	*Config
	overrides map[string]map[string]string // vars, by spider
	learning  string                       // the spider whose page rules are not checked
	seenFiles map[string]bool

	spiders, templates, plugins section
	defaults                    strict.Value
	handedDown                  map[string]inheritance // by template

	// read holds every spider by name, the faulty ones too.
	read    map[string]*Spider
	secrets secretNames
	// fatal faults concern all spiders. Stray ones are told even if they concern none.
	fatal, stray []fault
	// observe sees each document once it has been read.
	observe func(*strict.Document)
}

func newLoader(path string, options []Option) *loader {
	l := &loader{
		Config:    &Config{Path: path, byName: map[string]*Spider{}, disk: snapshot{files: map[string]os.FileInfo{}}},
		overrides: map[string]map[string]string{}, seenFiles: map[string]bool{}, handedDown: map[string]inheritance{},
		read: map[string]*Spider{}, secrets: newSecretNames(), observe: func(*strict.Document) {},
	}
	for _, option := range options {
		option(l)
	}
	return l
}

// load reads the text of the main file, and all that it includes.
func (l *loader) load(text []byte) (*Config, error) {
	document, root, err := strict.Parse(l.Path, text)
	if err != nil {
		return nil, err
	}
	l.readTopLevel(root)
	l.Files = []string{filepath.Join(l.Dir, filepath.Base(l.Path))}
	l.seenFiles[l.Files[0]] = true
	l.readDefaults(root.Get("defaults"))
	l.gather(root)
	stats := root.Get("plugins").Table().Get(StatsPlugin)
	l.include(root.Get("include"))
	l.fatal = append(l.fatal, l.finish(document)...)

	l.readPlugins(stats)
	for _, e := range l.spiders.entries {
		l.readEntry(e)
	}
	l.checkUnusedTemplates()
	l.checkCase()
	l.linkPlugins()
	l.linkUpstreams()
	return l.sortOut()
}

func (l *loader) readDefaults(value strict.Value) {
	l.defaults = value
	if value.Exists() && !value.IsTable() {
		value.Errorf("it must be a table")
	}
}

// finish gathers the secrets of a document that is no spider's, and returns its faults.
func (l *loader) finish(document *strict.Document) []fault {
	l.observe(document)
	for _, text := range document.Strings() {
		l.secrets.add(secretsIn(text, ""))
	}
	return faultsOf(document)
}

// readPlugins reads every plugin, stats first. Unset stands for the table of stats if no file has one.
func (l *loader) readPlugins(unset strict.Value) {
	stats := l.plugins.byName[StatsPlugin]
	if stats == nil {
		stats = &entry{value: unset}
	}
	document, value := stats.value.Apart()
	l.Plugins = []*Plugin{l.readStats(value.Table())}
	l.fatal = slices.Concat(l.fatal, stats.faults, l.finish(document))

	for _, e := range l.plugins.entries {
		if e == stats {
			continue
		}
		document, value := e.value.Apart()
		l.Plugins = append(l.Plugins, l.readPlugin(e.name, value.Table(), l.checkSpiderName))
		if faults := l.finish(document); !e.salvaged {
			e.faults = append(e.faults, faults...)
		}
	}
}

// checkSpiderName notes a name that is no spider's, unless it may be in a file that cannot be read.
func (l *loader) checkSpiderName(value strict.Value) {
	if l.spiders.byName[value.Text("")] == nil && len(l.disk.unreadable) == 0 {
		value.Choice("", l.spiders.names()...) // notes the problem, with a suggestion
	}
}

func newSpider(name string) *Spider {
	return &Spider{Name: name, Job: batch.NewJob(nil), secrets: map[string]string{}}
}

// readEntry reads one spider with all that it inherits, and adds its faults to the entry.
func (l *loader) readEntry(e *entry) {
	s := newSpider(e.name)
	s.isLearning = e.name == l.learning
	l.read[e.name] = s
	inherited := l.inherit(e, nil)
	e.faults = inherited.faults
	if !e.value.IsTable() {
		return
	}
	document, settings := inherited.value.Apart()
	vars, overrides := readVars(settings.Table().Get("vars").Table(), l.overrides[e.name])
	s.Vars = vars
	document.Scope = template.Scope{Vars: vars, Zone: l.Zone}
	s.Settings = settings.Unread()
	settings.Table().Get("extends") // inherit has read it, and a misspelling should suggest it
	l.readSpider(s, settings.Table())
	l.observe(document)
	s.findSecrets(slices.Concat(overrides, document.Strings()))
	l.secrets.add(s.secrets)
	l.keepPlaceholders(s, document.Placeholders())
	// Without all of its settings, a spider would seem to have faults that it has not.
	if len(e.faults) == 0 {
		e.faults = faultsOf(document)
	}
	// A spider without vars or a template may read a name only to get an empty field, so it is left to `check`.
	isShared := !vars.Empty() || e.value.Unread().Table().Get("extends").Exists()
	if len(e.faults) == 0 && isShared && s.Tasks != nil && s.Tasks.Columns != nil {
		e.faults = s.unknownNames(s.Tasks.Columns)
	}
}

// checkCase finds the names that some file systems would give one file.
func (l *loader) checkCase() {
	taken := map[string]bool{}
	for _, e := range l.spiders.entries {
		folded := strings.ToLower(strings.ToUpper(e.name))
		if taken[folded] {
			e.addFaults(faultAt(e.value, "another spider's name differs only in case, and some file systems would give both one file"))
		}
		taken[folded] = true
	}
}

// addFaults never writes to the old list, which a template may share.
func (e *entry) addFaults(faults ...fault) { e.faults = slices.Concat(e.faults, faults) }

// sortOut parts the spiders that can run from the faulty ones.
func (l *loader) sortOut() (*Config, error) {
	l.Secrets = secret.NewSet(l.secrets.byName)
	all := slices.Concat(l.fatal, l.stray)
	warned := map[string]bool{}
	failedByDefaults := 0
	for _, e := range l.spiders.entries {
		s := l.read[e.name]
		if len(e.faults) == 0 {
			l.Spiders = append(l.Spiders, s)
			l.byName[s.Name] = s
			l.addWarnings(s, warned)
			continue
		}
		var own []fault
		for _, f := range e.faults {
			own = append(own, f.metBy(e.name))
		}
		all = append(all, own...)
		l.Faulty = append(l.Faulty, &FaultySpider{Name: s.Name, Owner: s.Owner, Tags: s.Tags, Problems: l.tell(own)})
		if slices.ContainsFunc(own, func(f fault) bool { return len(f.Origin.Keys) > 0 && f.Origin.Keys[0] == "defaults" }) {
			failedByDefaults++
		}
	}
	l.problems = l.tell(all)
	if len(l.fatal) > 0 || failedByDefaults > 0 && failedByDefaults == len(l.spiders.entries) {
		return nil, &Error{Problems: l.problems}
	}
	return l.Config, nil
}

// addWarnings adds those of a spider's warnings that no other spider has given.
func (l *loader) addWarnings(s *Spider, warned map[string]bool) {
	for _, warning := range s.Rules.Warnings {
		general := strings.Replace(warning, "spiders."+s.Name+".", "", 1)
		if !warned[general] {
			l.Warnings = append(l.Warnings, warning)
		}
		warned[general] = true
	}
}
