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

// neutralExtensions name no format, so a file with one of them gets the default.
var neutralExtensions = []string{"", "txt", "out", "ndjson"}

// An output holds a command's --format and -o flags.
type output struct {
	command *cobra.Command
	format  *choice
	path    string
}

func outputFlags(command *cobra.Command, formats ...string) *output {
	o := &output{command: command}
	o.format = choiceFlag(command, "format", "the format; also taken from the extension of -o", formats...)
	command.Flags().StringVarP(&o.path, "output", "o", "", "a `file` to replace once the output is complete")
	return o
}

// chooseFormat returns --format if it was given, or else goes by the extension of -o.
func (o *output) chooseFormat() (string, error) {
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(o.path), "."))
	switch {
	case o.command.Flags().Changed("format"):
		return o.format.value, nil
	case slices.Contains(o.format.options, extension):
		return extension, nil
	case slices.Contains(neutralExtensions, extension):
		return o.format.value, nil
	default:
		formats := strings.Join(o.format.options, ", ")
		return "", usagef("%q is no format of this command; name one with --format, from %s", extension, formats)
	}
}

// write calls write with the chosen format, and the file or standard output.
func (o *output) write(s *session, write func(format string, to io.Writer) error) error {
	format, err := o.chooseFormat()
	if err != nil {
		return err
	}
	if o.path != "" && o.path != "-" {
		return export.ToFile(o.path, func(to io.Writer) error { return write(format, to) })
	}
	if (format == export.XLSX || format == export.Parquet) && stdoutIsTerminal() {
		return usagef("%s is not text; name a file with -o", format)
	}
	return write(format, s.out)
}

// listingFlag adds the --format of a command that lists rows.
func listingFlag(command *cobra.Command) *choice {
	return choiceFlag(command, "format", "how to print", export.Table, export.JSON, export.CSV)
}

func (s *session) timeValue(t time.Time) any { return export.Time(t, s.app.Config.Zone) }

// An addRow adds one row to a listing.
type addRow func(spider.Fields) error

// list prints the rows that fill adds. In place of an empty table it prints whenEmpty.
func (s *session) list(format string, columns []string, whenEmpty string, fill func(add addRow) error) error {
	w := export.NewWriter(format, s.out, columns)
	empty := true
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

func stdoutIsTerminal() bool { return term.IsTerminal(int(os.Stdout.Fd())) }
