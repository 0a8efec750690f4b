package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/command/strict"
)

// namedHeirs is how many of the spiders that inherit a fault a message names.
const namedHeirs = 3

// A fault is a problem, and the spider that met it if it stands outside that spider's table.
type fault struct {
	strict.Problem
	heir string
	// whole is the message of a problem that came as text.
	whole string
}

func (f fault) String() string {
	if f.whole != "" {
		return f.whole
	}
	return f.Problem.String()
}

func faultAt(value strict.Value, format string, args ...any) fault {
	return fault{Problem: strict.Problem{Origin: value.Origin(), Path: value.Path, Text: fmt.Sprintf(format, args...)}}
}

func faultsOf(document *strict.Document) (faults []fault) {
	for _, problem := range document.Problems() {
		faults = append(faults, fault{Problem: problem})
	}
	return faults
}

// metBy returns the fault as a spider meets it. One that the spider inherits takes the path
// under which it is written, so that it reads the same for every heir.
func (f fault) metBy(spider string) fault {
	keys := f.Origin.Keys
	if len(keys) == 0 || keys[0] == "spiders" {
		return f
	}
	f.heir = spider
	if rest, isInSpider := strings.CutPrefix(f.Path, "spiders."+spider); isInSpider {
		f.Path = "defaults" + rest
		if keys[0] == "templates" {
			f.Path = fmt.Sprint("templates.", keys[1], rest)
		}
	}
	return f
}

// tell writes faults in the order of the files, each once and without secrets.
func (c *Config) tell(faults []fault) (lines []string) {
	faults = slices.Clone(faults)
	slices.SortStableFunc(faults, func(a, b fault) int { return a.Compare(b.Problem) })
	heirs := map[string][]string{}
	for _, f := range faults {
		line := f.String()
		known, seen := heirs[line]
		if !seen {
			lines = append(lines, line)
		}
		if f.heir != "" && (len(known) == 0 || known[len(known)-1] != f.heir) {
			known = append(known, f.heir)
		}
		heirs[line] = known
	}
	for i, line := range lines {
		lines[i] = c.Secrets.Mask(line) + ForSpiders(heirs[line])
	}
	return lines
}

// ForSpiders returns the end of a message that says which spiders it concerns, or "" for none.
func ForSpiders(names []string) string {
	switch {
	case len(names) == 0:
		return ""
	case len(names) == 1:
		return " (for spider " + names[0] + ")"
	case len(names) <= namedHeirs:
		return " (for spiders " + strings.Join(names, ", ") + ")"
	default:
		return fmt.Sprintf(" (for spiders %s and %d more)", strings.Join(names[:namedHeirs], ", "), len(names)-namedHeirs)
	}
}
