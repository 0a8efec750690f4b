package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/rules"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// fieldLines describes the fields that were unreadable on any page, or were empty in at least
// minShare of the items.
func fieldLines(r *batch.Record, total *state.Tally, notes []state.Note, minShare float64) []string {
	lines, whyEmpty := noteLines(r, notes, minShare)
	lines = append(lines, emptyFieldLines(total, whyEmpty, minShare)...)
	if extra := len(lines) - maxFieldLines; extra > 0 {
		lines = append(lines[:maxFieldLines], fmt.Sprintf("and %d more", extra))
	}
	return lines
}

// noteLines describes the notes that deserve a line. A note on an item's empty field
// gets none: it goes into whyEmpty, as the ending of that field's line in emptyFieldLines.
func noteLines(r *batch.Record, notes []state.Note, minShare float64) (lines []string, whyEmpty map[string]string) {
	whyEmpty = map[string]string{}
	hasItems := r.Counts.Items > 0
	for _, note := range notes {
		isEmpty := note.Problem == rules.Empty
		isItemField := !strings.Contains(note.Field, ".") && note.Field != "each"
		isRare := float64(note.Pages) < minShare*float64(r.Counts.Done)
		isHarmless := note.Problem == rules.NoLinks || (isEmpty && isRare)
		switch {
		case hasItems && isEmpty && isItemField:
			whyEmpty[note.Field] = ": " + note.Detail
		case hasItems && isHarmless:
			// These are worth a line only when they may explain why there are no items.
		default:
			lines = append(lines, fmt.Sprintf("%s.%s: %s on %s, such as %s: %s",
				note.Page, note.Field, note.Problem, plural(note.Pages, "page"), note.URL, note.Detail))
		}
	}
	return lines, whyEmpty
}

// emptyFieldLines describes each field that at least minShare of a rule's items lack.
func emptyFieldLines(total *state.Tally, whyEmpty map[string]string, minShare float64) (lines []string) {
	for _, page := range slices.Sorted(maps.Keys(total.Pages)) {
		fill := total.Pages[page]
		for _, field := range slices.Sorted(maps.Keys(fill.Filled)) {
			empty := fill.Items - fill.Filled[field]
			if empty == 0 || float64(empty) < minShare*float64(fill.Items) {
				continue
			}
			where := strings.TrimPrefix(page+"."+field, ".")
			lines = append(lines, fmt.Sprintf("%s: empty in %s of %s%s",
				where, humanize.Comma(empty), plural(fill.Items, "item"), whyEmpty[field]))
		}
	}
	return lines
}
