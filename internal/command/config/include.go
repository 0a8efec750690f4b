package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/recrawl/recrawl/internal/command/strict"
)

// An entry is one table under [spiders], [templates] or [plugins].
type entry struct {
	name  string
	value strict.Value
	// faults keep it from being used.
	faults []fault
	// salvaged means that its file does not parse, and value holds only a few of its keys.
	salvaged bool
}

// A section holds the entries of one kind from all files, in order.
type section struct {
	entries []*entry
	byName  map[string]*entry
}

func (s *section) names() (names []string) {
	for _, e := range s.entries {
		names = append(names, e.name)
	}
	return names
}

// add takes in one file's tables, and returns their entries. A name that is taken is a fault of its first holder.
func (s *section) add(tables strict.Value) (added []*entry) {
	if s.byName == nil {
		s.byName = map[string]*entry{}
	}
	for name, value := range tables.Table().Rest() {
		if first := s.byName[name]; first != nil {
			first.faults = append(first.faults, faultAt(value, "it is also at %s; keep one, or give each its own name", first.value.Origin()))
			continue
		}
		e := &entry{name: name, value: value}
		s.byName[name] = e
		s.entries = append(s.entries, e)
		added = append(added, e)
	}
	return added
}

// gather takes in the spiders, templates and plugins of a file.
func (l *loader) gather(root *strict.Table) (added []*entry) {
	added = append(added, l.spiders.add(root.Get("spiders"))...)
	added = append(added, l.templates.add(root.Get("templates"))...)
	return append(added, l.plugins.add(root.Get("plugins"))...)
}

// include reads the files that a list of patterns names. No file is read twice.
func (l *loader) include(patterns strict.Value) {
	for _, value := range patterns.List() {
		pattern := value.Text("")
		if _, err := filepath.Match(pattern, ""); err != nil || pattern == "" {
			value.Errorf(`it must be a path or a pattern, such as "spiders/*.toml"`)
			continue
		}
		paths := []string{value.Absolute(pattern)}
		if hasWildcard(pattern) {
			paths = l.disk.find(value.Dir(), pattern)
		}
		if len(paths) == 0 {
			l.Warnings = append(l.Warnings, fmt.Sprintf("%s: include: no file matches %q", value.Origin(), pattern))
		}
		for _, path := range paths {
			if !l.seenFiles[path] {
				l.includeFile(path, value)
			}
		}
	}
}

// includeFile reads one file, which the setting names. A fault at its top level is one of all that it holds.
func (l *loader) includeFile(absolute string, setting strict.Value) {
	l.seenFiles[absolute] = true
	l.Files = append(l.Files, absolute)
	path := l.shownPath(absolute)
	text, err := l.disk.read(path)
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("%s does not exist", path)
	}
	if err != nil {
		l.salvage(path, nil, faultAt(setting, "%v", err))
		return
	}
	document, root, err := strict.Parse(path, text)
	if err != nil {
		l.salvage(path, text, fault{whole: err.Error(), Problem: strict.Problem{Origin: strict.Origin{File: path}}})
		return
	}
	added := l.gather(root)
	l.include(root.Get("include"))
	for key, value := range root.Rest() {
		value.Errorf("an included file holds only spiders, templates, plugins and include; if %q is a setting, move it to %s", key, l.Path)
	}
	faults := faultsOf(document)
	l.stray = append(l.stray, faults...)
	for _, e := range added {
		e.faults = append(e.faults, faults...)
	}
}

// shownPath returns a path that starts as that of the main file does.
func (l *loader) shownPath(absolute string) string {
	relative, err := filepath.Rel(l.Dir, absolute)
	if err != nil || strings.HasPrefix(relative, "..") {
		return absolute
	}
	return filepath.Join(filepath.Dir(l.Path), relative)
}

var (
	// entryHeader captures the start of a header, up to the entry's name, and the mark that follows.
	entryHeader = regexp.MustCompile(`^\s*\[+\s*((?:spiders|templates|plugins)(?:\s*\.\s*(?:"[^"]*"|'[^']*'|[^\s.\]]+))?)\s*(\.?)`)
	anyHeader   = regexp.MustCompile(`^\s*\[`)
	// entryKey captures a dotted key that names an entry.
	entryKey = regexp.MustCompile(`^\s*((?:spiders|templates|plugins)\.(?:"[^"]*"|[\w-]+))\s*[.=]`)
	// salvagedKey matches the lines that say whose an entry is, and what depends on it.
	salvagedKey = regexp.MustCompile(`^\s*(?:owner|tags|extends|plugin|spiders)\s*=`)
	firstKey    = regexp.MustCompile(`^\s*("[^"]*"|[\w-]+)\s*[.=]`)
)

// salvage finds the entries of a file that does not parse, line by line, and gives each the fault.
// If it finds none, a faulty spider with the file's name stands for them.
func (l *loader) salvage(path string, text []byte, cause fault) {
	l.disk.unreadable = append(l.disk.unreadable, cause.String())
	l.stray = append(l.stray, cause)
	var found strict.Value
	for _, snippet := range salvageSnippets(string(text)) {
		if _, root, err := strict.Parse(path, []byte(snippet)); err == nil {
			found = root.Merge(found, func([]string) [][]string { return nil })
		}
	}
	if !found.Exists() {
		l.Faulty = append(l.Faulty, &FaultySpider{Name: path, Problems: []string{cause.String()}})
		return
	}
	for _, e := range l.gather(found.Unread().Table()) {
		e.faults = append(e.faults, cause)
		e.salvaged = true
	}
}

// salvageSnippets returns a small TOML text for each line that names an entry or holds a salvagedKey.
func salvageSnippets(text string) (snippets []string) {
	header := "" // of the entry or section that the line stands in directly
	atTop := true
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		isSection := header != "" && !strings.Contains(header, ".")
		switch {
		case entryHeader.MatchString(line):
			match := entryHeader.FindStringSubmatch(line)
			header = match[1]
			atTop = false
			if strings.Contains(header, ".") {
				snippets = append(snippets, "["+header+"]")
			}
			if match[2] != "" {
				header = ""
			}
		case anyHeader.MatchString(line):
			header = ""
			atTop = false
		case atTop && entryKey.MatchString(line):
			snippets = append(snippets, "["+entryKey.FindStringSubmatch(line)[1]+"]")
		case isSection && firstKey.MatchString(line):
			snippets = append(snippets, "["+header+"."+firstKey.FindStringSubmatch(line)[1]+"]")
		case header != "" && salvagedKey.MatchString(line):
			snippets = append(snippets, "["+header+"]\n"+line)
		}
	}
	return snippets
}
