package config

import (
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/command/strict"
)

// linkPlugins settles which spiders each plugin serves, and hands them its faults.
// A faulty plugin leaves the config.
func (l *loader) linkPlugins() {
	users := map[string][]string{}
	for _, e := range l.spiders.entries {
		code := l.read[e.name].Plugin
		users[code] = append(users[code], e.name)
	}
	sound := []*Plugin{l.Plugins[0]}
	for _, p := range l.Plugins[1:] {
		// A plugin that is some spiders' code serves those alone, unless it says otherwise.
		if !p.spidersSet {
			p.Spiders = users[p.Name]
		}
		if p.Use == ScrapyPlugin {
			p.Spiders = append([]string{}, users[p.Name]...)
		}
		faults := l.plugins.byName[p.Name].faults
		switch {
		case len(faults) == 0:
			sound = append(sound, p)
			continue
		case p.Spiders == nil:
			l.fatal = append(l.fatal, faults...)
		default:
			l.stray = append(l.stray, faults...)
		}
		for _, name := range slices.Concat(p.Spiders, users[p.Name]) {
			if e := l.spiders.byName[name]; e != nil {
				e.addFaults(faults...)
			}
		}
	}
	l.Plugins = sound
}

// linkUpstreams links each spider that takes its tasks from another.
func (l *loader) linkUpstreams() {
	linked := map[string]bool{}
	for _, e := range l.spiders.entries {
		l.linkUpstream(e, nil, linked)
	}
}

// linkUpstream links a spider after its upstream one. It notes an unknown name, a cycle or a
// faulty upstream spider at the setting. Chain names the spiders that led here.
func (l *loader) linkUpstream(e *entry, chain []string, linked map[string]bool) {
	s := l.read[e.name]
	if s.upstream() == "" || linked[e.name] {
		return
	}
	linked[e.name] = true
	chain = append(chain, e.name)
	document, setting := s.Settings.Unread().Table().Get("tasks").Table().Get("spider").Apart()
	upstream := l.spiders.byName[s.upstream()]
	switch {
	case upstream == nil:
		setting.Errorf("%q is not known; %s", s.upstream(), strict.Suggest(s.upstream(), l.spiders.names()))
	case slices.Contains(chain, upstream.name):
		cycle := slices.Concat(chain[slices.Index(chain, upstream.name):], []string{upstream.name})
		setting.Errorf("the spiders take their tasks from each other in a cycle: %s", strings.Join(cycle, " → "))
	default:
		l.linkUpstream(upstream, chain, linked)
		if len(upstream.faults) > 0 {
			setting.Errorf("spider %s, which gives its tasks, is set aside; mend that first", upstream.name)
			break
		}
		// That spider's items point to the hosts that the user named for it.
		from := l.read[upstream.name]
		s.Tasks.Named = append(s.Tasks.Named, from.Job.NamedHosts...)
		if from.upstream() != "" {
			s.Tasks.Named = append(s.Tasks.Named, from.Tasks.Named...)
		}
		s.Tasks.Named = slices.Compact(slices.Sorted(slices.Values(s.Tasks.Named)))
	}
	e.addFaults(faultsOf(document)...)
}
