package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/spider"
)

// initFromScrapy writes a config with every spider of a project. Python may be empty.
func (s *session) initFromScrapy(ctx context.Context, project, python string) error {
	if _, err := os.Stat(s.configPath); err == nil {
		return s.configExists()
	}
	folder, err := filepath.Abs(filepath.Dir(s.configPath))
	if err != nil {
		return err
	}
	settings := spider.NewFields("project", relativeTo(folder, project))
	if python != "" && filepath.Base(python) != python {
		python = relativeTo(folder, python)
	}
	if python != "" {
		settings = settings.With("python", python)
	}
	plugin := &config.Plugin{Name: config.ScrapyPlugin, Use: config.ScrapyPlugin, File: s.configPath, Line: 1, Dir: folder, Settings: settings}
	_, description, err := app.New(&config.Config{Data: os.TempDir()}, zerolog.Nop()).ScrapyProject(ctx, plugin)
	if err != nil {
		return err
	}
	for _, broken := range description.Broken {
		s.printf("warning: %s", broken)
	}

	var text strings.Builder
	text.WriteString("#:schema ./" + schemaFile + "\n\n[plugins.scrapy]\nuse = \"scrapy\"\n")
	for key, value := range settings.All() {
		fmt.Fprintf(&text, "%s = %s\n", key, value.Raw)
	}
	text.WriteString("# version = \"1\"              # unchanged pages are then not parsed again\n")
	var names []string
	for _, name := range slices.Sorted(maps.Keys(description.Spiders)) {
		if err := sqlite.CheckName(name); err != nil {
			s.printf("warning: spider %s is left out: %v", name, err)
			continue
		}
		names = append(names, name)
		fmt.Fprintf(&text, scrapySpiderTable, tomlKey(name))
		described := description.Spiders[name]
		for _, warning := range slices.Concat(described.Faults, described.Warnings) {
			s.printf("warning: spider %s: %s", name, warning)
		}
	}
	if len(names) == 0 {
		return fmt.Errorf("the project in %s has no spider to run", project)
	}
	if err := s.writeConfig(text.String()); err != nil {
		return err
	}
	s.printf("Wrote %s with %s. Next:", s.configPath, plural(int64(len(names)), "spider"))
	s.printf("  %-32s # see what it makes of its first page", s.suggest("try %s", names[0]))
	s.printf("  %-32s # run a batch", s.suggest("run %s", names[0]))
	return nil
}

const scrapySpiderTable = `
[spiders.%s]
plugin = "scrapy"
# schedule = "0 3 * * MON"
# key = ["sku"]              # the fields that identify an item from batch to batch
`

func tomlKey(name string) string {
	if bareKey.MatchString(name) {
		return name
	}
	return string(spider.AppendJSON(nil, name))
}

// relativeTo rewrites a relative path to start from a folder.
func relativeTo(folder, path string) string {
	whole, err := filepath.Abs(path)
	if err != nil || filepath.IsAbs(path) {
		return path
	}
	if relative, err := filepath.Rel(folder, whole); err == nil {
		return filepath.ToSlash(relative)
	}
	return whole
}
