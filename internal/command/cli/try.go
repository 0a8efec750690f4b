package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/command/pluginhost"
	"github.com/recrawl/recrawl/internal/engine"
	"github.com/recrawl/recrawl/internal/engine/kept"
	"github.com/recrawl/recrawl/spider"
)

// shownLinks is how many links of each kind the text form lists.
const shownLinks = 30

type tryFlags struct {
	page, save string
	kept       bool
	fields     []string
	format     *choice
}

func (s *session) tryCommand() *cobra.Command {
	var flags tryFlags
	run := func(ctx context.Context, args []string) error {
		target := ""
		if len(args) > 1 {
			target = args[1]
		}
		return s.try(ctx, args[0], target, &flags)
	}
	command := s.spiderCommand("try SPIDER [URL]", "Show the items and links of one page, and store nothing", run)
	command.Long = "Fetch one page (the first task, a URL or a saved file) and show its items, its links, and why a field is empty."
	command.Flags().StringVar(&flags.page, "page", "", "the page rule to read it with (default: that of the first tasks)")
	command.Flags().StringArrayVar(&flags.fields, "field", nil, "a field of the task, as `K=V`")
	command.Flags().StringVar(&flags.save, "save", "", "also write the page, as the rules saw it, to this `file`")
	command.Flags().BoolVar(&flags.kept, "kept", false, "read the kept page at the URL, or the rule's newest, and ask no site")
	flags.format = choiceFlag(command, "format", "how to print", "text", export.JSON)
	return command
}

func (s *session) try(ctx context.Context, name, target string, flags *tryFlags) error {
	configured, err := s.app.Config.Spider(name)
	if err != nil {
		return err
	}
	task, saved, err := trialTask(configured, target, flags)
	if err != nil {
		return err
	}
	var page *kept.Page
	if flags.kept {
		if saved != nil {
			return usagef("--kept takes a URL or none, and not a file")
		}
		if page, err = s.keptPage(ctx, configured, task, flags.page); err != nil {
			return err
		}
	}
	s.app.Terminal = &pluginhost.Terminal{In: os.Stdin, Out: os.Stderr}
	job, err := s.app.TrialJob(ctx, configured)
	if err != nil {
		return err
	}
	var trial engine.Trial
	if page != nil {
		trial, err = engine.TryKept(ctx, name, job, page)
	} else {
		trial, err = engine.Try(ctx, name, job, task, saved)
	}
	if flags.save != "" && trial.Saved != nil {
		saveErr := os.WriteFile(flags.save, trial.Saved, 0o666)
		err = errors.Join(err, saveErr)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(target, trial.Task.URL, name), err)
	}
	if flags.format.value == export.JSON {
		s.printf("%s", escapeUnprintable(export.TrialRow(&trial).JSON()))
	} else {
		s.printTrial(&trial, cmp.Or(target, trial.URL))
	}
	return nil
}

// escapeUnprintable writes as \u escapes the characters of compact JSON that a terminal
// would obey. The JSON keeps its meaning.
func escapeUnprintable(json string) string {
	var escaped strings.Builder
	for _, r := range json {
		if export.Printable(string(r)) == string(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// trialTask builds the task to try. The target is a URL, a saved file whose content is
// returned too, or "" for a task from the spider's own source.
func trialTask(configured *config.Spider, target string, flags *tryFlags) (task spider.Task, saved []byte, err error) {
	if err := checkPageRule(configured, flags.page); err != nil {
		return task, nil, err
	}
	task.Page = flags.page
	if task.Page == "" && configured.Tasks != nil {
		task.Page = configured.Tasks.Page
	}
	for _, field := range flags.fields {
		name, value, ok := strings.Cut(field, "=")
		if !ok {
			return task, nil, usagef("--field %q is not like name=value", field)
		}
		task.Fields = task.Fields.With(name, value)
	}

	switch {
	case target == "" && configured.Tasks != nil && len(flags.fields) > 0:
		if built, ok := configured.Tasks.FromFields(task.Fields); ok {
			built.Page = task.Page
			return built, nil, nil
		}
	case strings.Contains(target, "://"):
		task.URL = target
	case target != "":
		saved, err = readSaved(target, configured.Job.MaxBody)
		if err != nil {
			return task, nil, err
		}
		// Its links resolve against the spider's own host.
		host := "saved.invalid"
		if len(configured.Job.NamedHosts) > 0 {
			host = configured.Job.NamedHosts[0]
		}
		task.URL = "http://" + host + "/" + url.PathEscape(filepath.Base(target))
	}
	return task, saved, nil
}

func readSaved(path string, limit int64) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, usagef("%q is neither a file nor a URL that starts with http:// or https://", path)
	}
	if info.Size() > limit {
		return nil, fmt.Errorf("%s is larger than max_body", path)
	}
	return os.ReadFile(path)
}

func (s *session) printTrial(trial *engine.Trial, where string) {
	if strings.Contains(where, "://") {
		where = fmt.Sprintf("%s (HTTP %d)", trial.URL, trial.Status)
	}
	s.printf("%s, read as page %q", where, trial.Task.Page)
	s.printf("")
	s.printf("Items: %d", len(trial.Items))
	for _, item := range trial.Items {
		if item.Drop == "" {
			s.printf("  %s", item.Fields.JSON())
		} else {
			s.printf("  %s  dropped: %s", item.Fields.JSON(), item.Drop)
		}
	}

	followed := slices.DeleteFunc(slices.Clone(trial.Links), func(link engine.TrialLink) bool { return link.Left != "" })
	left := slices.DeleteFunc(slices.Clone(trial.Links), func(link engine.TrialLink) bool { return link.Left == "" })
	s.printLinks("Links followed", followed)
	if len(left) > 0 {
		s.printLinks("Links left", left)
	}
	if len(trial.Notes) > 0 {
		s.printf("")
		s.printf("Why:")
	}
	for _, note := range trial.Notes {
		s.printf("  %s: %s: %s", note.Field, note.Problem, note.Detail)
	}
}

func (s *session) printLinks(title string, links []engine.TrialLink) {
	s.printf("")
	s.printf("%s: %d", title, len(links))
	for _, link := range links[:min(len(links), shownLinks)] {
		line := strings.TrimSpace(strings.TrimPrefix(link.Method, "GET") + " " + link.URL + " " + link.Body)
		if link.Left != "" {
			s.printf("  %s: %s", line, link.Left)
			continue
		}
		line += " → " + link.Page
		if !link.Fields.Empty() {
			line += " with " + link.Fields.JSON()
		}
		if link.Partial != nil {
			line += " to complete " + link.Partial.Fields.JSON()
		}
		s.printf("  %s", line)
	}
	if extra := len(links) - shownLinks; extra > 0 {
		s.printf("  and %d more, which --format json lists", extra)
	}
}
