// Package plugins lists the plugins that ship in the recrawl binary. Each is
// written on the public SDK alone, and runs as a child process like any other.
package plugins

import (
	"github.com/recrawl/recrawl/plugins/mongo"
	"github.com/recrawl/recrawl/plugins/notify"
	"github.com/recrawl/recrawl/plugins/sql"
	"github.com/recrawl/recrawl/plugins/stats"
)

// New returns a shipped plugin by name, or nil.
func New(name string) any {
	shipped := map[string]any{
		"stats":  &stats.Plugin{},
		"mongo":  &mongo.Plugin{},
		"notify": &notify.Plugin{},
		"sql":    &sql.Plugin{},
	}
	return shipped[name]
}

// Optional lists the names that `use` takes. The scrapy plugin is part of the Python SDK, so New lacks it.
func Optional() []string { return []string{"mongo", "notify", "scrapy", "sql"} }
