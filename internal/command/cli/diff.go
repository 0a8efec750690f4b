package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/spider"
)

// shownRunes is how much of a value the table shows.
const shownRunes = 40

func (s *session) diffCommand() *cobra.Command {
	var format *choice
	var from, to int
	run := func(ctx context.Context, args []string) error {
		return s.diff(ctx, args[0], from, to, format.value)
	}
	command := s.spiderCommand("diff SPIDER", "List what was added, changed, removed or is unknown", run)
	command.Flags().IntVar(&from, "from", 0, "the earlier batch (default: the baseline)")
	command.Flags().IntVar(&to, "to", 0, "the later batch (default: the newest)")
	format = listingFlag(command)
	return command
}

func (s *session) diff(ctx context.Context, name string, from, to int, format string) error {
	store, later, err := s.findBatch(ctx, name, to)
	if err != nil {
		return err
	}
	if later.Incremental && from != 0 && from != later.Baseline {
		return usagef("batch %d is incremental, so it can be compared only with all that came before it", later.Number)
	}
	from = cmp.Or(from, later.Baseline)
	if from != 0 && !later.Incremental {
		if _, _, err := s.findBatch(ctx, name, from); err != nil {
			return err
		}
	}

	columns := export.DifferenceColumns
	row := export.DifferenceRow
	if format == export.Table {
		columns = []string{"change", "source", "key", "fields"}
		row = func(d *batch.Difference) spider.Fields {
			return spider.NewFields("change", d.Change, "source", d.Source, "key", d.Key, "fields", changedFields(d))
		}
	}
	counts := map[extensions.Change]int64{}
	none := fmt.Sprintf("Batch %d has the same items as batch %d.", later.Number, from)
	if from == 0 || later.Incremental {
		none = fmt.Sprintf("Batch %d has nothing new.", later.Number)
	}
	err = s.list(format, columns, none, func(add addRow) error {
		for d, err := range batch.Diff(ctx, store, from, later, "") {
			if err != nil {
				return err
			}
			counts[d.Change]++
			if err := add(row(&d)); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && format == export.Table && len(counts) > 0 {
		s.printDiffTotals(&later, from, counts)
	}
	return err
}

func (s *session) printDiffTotals(later *batch.Record, from int, counts map[extensions.Change]int64) {
	against := fmt.Sprintf("against batch %d", from)
	if from == 0 {
		against = "without a baseline"
	}
	s.printf("Batch %d (%s) %s: %d added, %d changed, %d removed, %d unknown.", later.Number, later.State, against,
		counts[extensions.Added], counts[extensions.Changed], counts[extensions.Removed], counts[extensions.Unknown])
}

// changedFields shows the fields that differ, or the URL of an item that came or went.
func changedFields(d *batch.Difference) string {
	if d.Change != extensions.Changed {
		return d.URL
	}
	var parts []string
	for _, field := range d.Changes() {
		before, after := whereTheyDiffer([]rune(field.Before), []rune(field.After))
		parts = append(parts, fmt.Sprintf("%s: %s → %s", field.Name, before, after))
	}
	return strings.Join(parts, "; ")
}

// whereTheyDiffer shortens two long values around their first difference.
func whereTheyDiffer(a, b []rune) (string, string) {
	if max(len(a), len(b)) <= shownRunes {
		return string(a), string(b)
	}
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	// A quarter of what is shown comes before the difference.
	start := max(0, same-shownRunes/4)
	return excerpt(a, start), excerpt(b, start)
}

// excerpt returns shownRunes of a value from start on, and marks each cut with "…".
func excerpt(value []rune, start int) string {
	end := min(len(value), start+shownRunes)
	text := string(value[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(value) {
		text += "…"
	}
	return text
}
