package cli

import (
	"context"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/repair"
	"github.com/recrawl/recrawl/internal/command/teach"
	"github.com/recrawl/recrawl/spider"
)

type learnFlags struct {
	page, examples string
	list, write    bool
}

func (s *session) learnCommand() *cobra.Command {
	var flags learnFlags
	command := s.spiderCommand("learn SPIDER [URL FIELD=VALUE…]", "Write a page rule from the values that a page shows", nil)
	command.Example = `  recrawl learn shop https://shop.example/p/7 name="Blue kettle" price=19.90
  recrawl learn shop --examples examples.csv --write`
	command.Args = cobra.MinimumNArgs(1)
	command.RunE = func(command *cobra.Command, args []string) error {
		c, err := config.Load(s.configPath, config.Learning(args[0]))
		if err != nil {
			return err
		}
		s.useConfig(c)
		return s.learn(command.Context(), args[0], args[1:], &flags)
	}
	command.Flags().StringVar(&flags.page, "page", "", "the page rule to write (default: the one that has these fields)")
	command.Flags().StringVar(&flags.examples, "examples", "", "a `file` with a column url, and one for each field")
	command.Flags().BoolVar(&flags.list, "list", false, "the values are those of one row of a list")
	command.Flags().BoolVar(&flags.write, "write", false, "put the rule into the config")
	return command
}

func (s *session) learn(ctx context.Context, name string, words []string, flags *learnFlags) error {
	configured, err := s.app.Config.Spider(name)
	if err != nil {
		return err
	}
	job := &teach.Job{Spider: configured, Rule: flags.page, List: flags.list, Zone: s.app.Config.Zone}
	switch {
	case (flags.examples == "") == (len(words) == 0):
		return usagef("give either a URL with the values that it shows, as FIELD=VALUE, or --examples")
	case flags.examples != "":
		job.Examples, err = teach.ReadExamples(ctx, flags.examples, configured.Rules.FieldNames())
	default:
		job.Examples, err = typedExamples(configured, words)
	}
	if err != nil {
		return err
	}
	result, err := s.app.Learn(ctx, job)
	if err != nil {
		return err
	}
	s.printLines(result.TOML())
	for _, line := range result.Evidence() {
		s.tellf("%s", line)
	}
	if flags.write && !result.Patch.IsEmpty() {
		if err := s.writePatch(&result.Patch, name, s.tellf, config.Learning(name)); err != nil {
			return err
		}
	}
	if len(result.Missing) > 0 {
		return toldError(exitNotDone)
	}
	return nil
}

// typedExamples reads the words of a command line. Each URL or saved file starts an example,
// and values before any are those of the first task.
func typedExamples(configured *config.Spider, words []string) (examples []teach.Example, err error) {
	for len(words) > 0 {
		target := ""
		if namesPage(words[0]) {
			target = words[0]
			words = words[1:]
		}
		end := 0
		for end < len(words) && !namesPage(words[end]) {
			end++
		}
		var example teach.Example
		if example.Items, err = teach.Items(words[:end]); err != nil {
			return nil, usageError{err}
		}
		var saved []byte
		if example.Task, saved, err = trialTask(configured, target, &tryFlags{}); err != nil {
			return nil, err
		}
		if saved != nil {
			example.Page = &spider.Response{
				Task: example.Task, URL: example.Task.URL, Status: http.StatusOK, Header: http.Header{}, Body: saved, Encoding: configured.Job.Encoding,
			}
		}
		examples = append(examples, example)
		words = words[end:]
	}
	return examples, nil
}

// namesPage tells a URL or a file from FIELD=VALUE, whose value may be a URL too.
func namesPage(word string) bool {
	beforeEquals, _, _ := strings.Cut(word, "=")
	info, err := os.Stat(word)
	return strings.Contains(beforeEquals, "://") || (err == nil && !info.IsDir())
}

func (s *session) printLines(text string) {
	for line := range strings.Lines(text) {
		s.printf("%s", strings.TrimRight(line, "\r\n"))
	}
}

// writePatch changes the config's files, unless the spider would then have a fault.
func (s *session) writePatch(patch *repair.Patch, name string, say func(string, ...any), options ...config.Option) error {
	written, err := patch.Write(func() error {
		changed, err := config.Load(s.configPath, options...)
		if err == nil {
			_, err = changed.Spider(name)
		}
		return err
	})
	if err != nil {
		s.tellf("Nothing was written, since the config would not be valid:")
		return err
	}
	if len(written) > 0 {
		say("Wrote %s.", strings.Join(written, " and "))
	}
	return nil
}
