package config

import (
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/command/source"
	"github.com/recrawl/recrawl/internal/command/strict"
)

// An inheritance is a table with all that it inherits, and the faults on the way to that.
type inheritance struct {
	value  strict.Value
	faults []fault
}

// inherit lays a spider or a template over the template that it extends, or else over the defaults.
// Chain names the templates that led here.
func (l *loader) inherit(e *entry, chain []string) inheritance {
	document, own := e.value.Apart()
	extends := own.Table().Get("extends")
	isDefault := !extends.Exists() && len(chain) == 0
	if isDefault {
		extends = l.defaults.Unread().Table().Get("extends")
	}
	parent := inheritance{value: l.defaults.Without("extends")}
	if extends.Exists() {
		parent = l.inheritFrom(extends, chain)
	}
	faults := slices.Concat(e.faults, parent.faults)
	if !own.IsTable() {
		return inheritance{value: parent.value, faults: append(faults, faultsOf(document)...)}
	}
	return inheritance{value: e.value.Without("extends").Merge(parent.value, rivals), faults: faults}
}

// inheritFrom returns what the template that a setting names hands down.
func (l *loader) inheritFrom(extends strict.Value, chain []string) inheritance {
	document, extends := extends.Apart()
	name := extends.Text("")
	parent := l.templates.byName[name]
	switch {
	case parent == nil:
		extends.Choice("", l.templates.names()...) // notes the problem, with a suggestion
	case slices.Contains(chain, name):
		cycle := slices.Concat(chain[slices.Index(chain, name):], []string{name})
		extends.Errorf("the templates extend each other in a cycle: %s", strings.Join(cycle, " → "))
	default:
		if _, known := l.handedDown[name]; !known {
			l.handedDown[name] = l.inherit(parent, append(slices.Clip(chain), name))
		}
		return l.handedDown[name]
	}
	return inheritance{value: l.defaults.Without("extends"), faults: faultsOf(document)}
}

var (
	selectorKinds = []string{"css", "xpath", "value", "header"}
	bodyKinds     = []string{"form", "body"}
)

// rivals returns the keys of a spider's table that cannot stand beside each other. One of them
// replaces an inherited other, so that a spider can take its tasks from a file and its template from urls.
func rivals(path []string) [][]string {
	switch {
	case len(path) == 0:
		return [][]string{{"pages", "plugin"}}
	case slices.Equal(path, []string{"tasks"}):
		return [][]string{source.Kinds, bodyKinds}
	case slices.Equal(path, []string{"login"}):
		return [][]string{bodyKinds}
	case path[0] != "pages" || len(path) < 3:
		return nil
	}
	// In a rule, a field stands under fields or carry and a name. Other selectors stand under one key.
	isField := len(path) > 3 && slices.Contains([]string{"fields", "carry"}, path[len(path)-2])
	if isField || slices.Contains([]string{"each", "expect", "gone", "follow", "stamp"}, path[len(path)-1]) {
		return [][]string{selectorKinds}
	}
	return nil
}

// checkUnusedTemplates notes the faults of the templates that no spider extends, as far as
// they show without a spider to complete them.
func (l *loader) checkUnusedTemplates() {
	for _, e := range l.templates.entries {
		if _, used := l.handedDown[e.name]; used {
			continue
		}
		l.stray = append(l.stray, l.inherit(e, []string{e.name}).faults...)
		if !e.value.IsTable() {
			continue
		}
		document, own := e.value.Without("extends").Apart()
		own.Table().Get("vars")
		l.readSpider(newSpider(e.name), own.Table())
		for _, f := range faultsOf(document) {
			if f.UnknownKey && f.Path == own.Path {
				l.stray = append(l.stray, f)
			}
		}
	}
}
