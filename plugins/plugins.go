// Package plugins lists the plugins that ship in the recrawl binary. Each is
// written on the public SDK alone, and runs as a child process like any other.
package plugins

import (
	"github.com/recrawl/recrawl/plugins/stats"
)

// New returns a shipped plugin by name, or nil.
func New(name string) any {
	switch name {
	case "stats":
		return &stats.Plugin{}
	default:
		return nil
	}
}

// Optional lists the names that `use` takes.
func Optional() []string { return nil }
