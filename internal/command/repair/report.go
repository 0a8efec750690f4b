package repair

import (
	"fmt"
	"slices"

	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/internal/command/strict"
)

// A Report says what is broken, and how it can be mended.
type Report struct {
	// Batch gave the pages, and Baseline the values.
	Batch, Baseline int
	// Changes lists what no longer works. All else is left alone.
	Changes []*Change
	// Compared is how many fields and follows could be compared with the baseline.
	Compared int
	// Unseen names the rules of which no page could be had.
	Unseen []string
	// Fetched is how many pages the site was asked for, and FetchError the first failure of that.
	Fetched    int
	FetchError error
	Patch      Patch
}

// A Change is one selector that no longer works.
type Change struct {
	// Rule is the page rule, and Name the field, or "each" or "follow[0]".
	Rule, Name string
	Old        strict.Value
	// New is nil if nothing was found.
	New *learn.Field
	// Evidence is about values. Detail is the evidence for anything else, or says why nothing was found.
	Evidence learn.Evidence
	Detail   string
}

// SharedIn names the template or the defaults in which the selector is written, or is empty if it is the spider's own.
func (c *Change) SharedIn() string {
	switch keys := c.Old.Origin().Keys; keys[0] {
	case "templates":
		return fmt.Sprint("templates.", keys[1])
	case "defaults":
		return "defaults"
	default:
		return ""
	}
}

// OldText is the selector that was in the config.
func (c *Change) OldText() string { return selectorOf(c.Old).TOML() }

// Describe gives the change and its evidence in one line.
func (c *Change) Describe() string {
	if c.New == nil {
		return fmt.Sprintf("%s: not found; %s", c.Name, c.Detail)
	}
	shown := *c.New
	if old := fieldOf(c.Old); old.Type == shown.Type && old.All == shown.All {
		shown.Type = ""
		shown.All = false
	}
	detail := c.Detail
	if e := c.Evidence; detail == "" {
		detail = fmt.Sprintf("%d of %d as before, %d changed, %d empty", e.Same, e.Compared(), e.Changed+e.Replaced, e.Empty+e.Stale)
	}
	return fmt.Sprintf("%s: %s -> %s; %s", c.Name, c.OldText(), shown.TOML(), detail)
}

// IsComplete reports whether all that is broken can be mended.
func (r *Report) IsComplete() bool {
	return len(r.Unseen) == 0 && !slices.ContainsFunc(r.Changes, func(c *Change) bool { return c.New == nil })
}

// Lines gives the report in words: each change with its evidence, under the name of its rule.
func (r *Report) Lines() (lines []string) {
	lines = append(lines, fmt.Sprintf("The pages of batch %d, against the values of batch %d:", r.Batch, r.Baseline))
	var shared []string
	for i, change := range r.Changes {
		if i == 0 || change.Rule != r.Changes[i-1].Rule {
			lines = append(lines, "  page "+change.Rule)
		}
		lines = append(lines, "    "+change.Describe())
		if name := change.SharedIn(); name != "" && change.New != nil && !slices.Contains(shared, name) {
			shared = append(shared, name)
		}
	}
	for _, rule := range r.Unseen {
		lines = append(lines, fmt.Sprintf("  page %s: not found; no page of it is kept, and none could be fetched", rule))
	}
	if len(r.Changes) == 0 && r.Compared > 0 {
		lines = append(lines, fmt.Sprintf("  All %d selectors that could be compared still work.", r.Compared))
	}
	if r.Fetched > 0 {
		lines = append(lines, fmt.Sprintf("Pages that were not kept, and so were fetched: %d.", r.Fetched))
	}
	if r.FetchError != nil {
		lines = append(lines, fmt.Sprintf("A page could not be fetched: %v", r.FetchError))
	}
	for _, name := range shared {
		lines = append(lines, fmt.Sprintf("This changes [%s], and so every spider that takes the rule from there.", name))
	}
	return lines
}
