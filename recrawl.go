// Package recrawl holds the sample config. To crawl from Go, see packages spider
// and batch; to write a plugin, see package plugin.
package recrawl

import _ "embed"

// SampleConfig is config.toml, which `recrawl demo` runs.
//
//go:embed config.toml
var SampleConfig string
