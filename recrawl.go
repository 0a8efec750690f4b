// Package recrawl holds the files that the binary carries. To crawl from Go, see
// packages spider and batch; to write a plugin, see package plugin.
package recrawl

import "embed"

// SampleConfig is config.toml, which `recrawl demo` runs.
//
//go:embed config.toml
var SampleConfig string

// GoSDK is the source that a Go plugin builds against, which `recrawl plugins new`
// copies beside its starter.
//
//go:embed go.mod go.sum spider/*.go internal/base/procgroup/*.go internal/base/pipeline/*.go
//go:embed internal/base/lazyregexp/*.go internal/base/prune/*.go
//go:embed extensions/*.go extensions/plugin/*.go extensions/plugin/protocol/*.go extensions/plugin/plugintest/*.go
var GoSDK embed.FS

// PythonSDK is the package that recrawl puts on its plugins' PYTHONPATH.
//
//go:embed extensions/python/pyproject.toml extensions/python/recrawl/py.typed extensions/python/recrawl/*.pyi
//go:embed extensions/python/recrawl/*.py extensions/python/recrawl/scrapy/*.py
var PythonSDK embed.FS
