package cli

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/spider"
)

// An output is a --format and an -o, whose extension stands for a missing --format.
type output struct {
	command *cobra.Command
	format  *choice
	path    string
}

func outputFlags(command *cobra.Command, formats ...string) *output {
	o := &output{command: command, format: choiceFlag(command, "format", "the format; also taken from the extension of -o", formats...)}
	command.Flags().StringVarP(&o.path, "output", "o", "", "a `file` to replace once the output is complete")
	return o
}

func (o *output) write(s *session, write func(format string, to io.Writer) error) error {
	format := o.format.value
	if extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(o.path), ".")); !o.command.Flags().Changed("format") {
		if slices.Contains(o.format.options, extension) {
			format = extension
		} else if !slices.Contains([]string{"", "txt", "out", "ndjson"}, extension) {
			return usagef("%q is no format of this command; name one with --format, from %s", extension, strings.Join(o.format.options, ", "))
		}
	}
	if o.path != "" && o.path != "-" {
		return export.ToFile(o.path, func(to io.Writer) error { return write(format, to) })
	}
	if format == export.XLSX && term.IsTerminal(int(os.Stdout.Fd())) {
		return usagef("xlsx is not text; name a file with -o")
	}
	return write(format, s.out)
}

func listingFlag(command *cobra.Command) *choice {
	return choiceFlag(command, "format", "how to print", export.Table, export.JSON, export.CSV)
}

func (s *session) timeValue(t time.Time) any { return export.Time(t, s.app.Config.Zone) }

// list prints the rows that fill adds. An empty table says so instead.
func (s *session) list(format string, columns []string, whenEmpty string, fill func(add func(spider.Fields) error) error) error {
	w, empty := export.NewWriter(format, s.out, columns), true
	err := fill(func(row spider.Fields) error {
		empty = false
		return w.Write(row)
	})
	if err != nil {
		return err
	}
	if empty && format == export.Table {
		s.printf("%s", whenEmpty)
	}
	return w.Close()
}
