package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/command/export"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

func (s *session) historyCommand() *cobra.Command {
	var source, page string
	var format *choice
	run := func(ctx context.Context, args []string) error {
		if len(args) < 2 {
			return usagef("name the item's key, as an export's _key gives it")
		}
		history, err := s.findHistory(ctx, args[0], args[1], source, page)
		if err != nil {
			return err
		}
		return s.listEvents(history.Events, format.value)
	}
	command := s.spiderCommand("history SPIDER KEY", "Show each done batch in which an item was added, changed or removed", run)
	command.Flags().StringVar(&source, "source", "", "the item's source, if several have that key")
	command.Flags().StringVar(&page, "page", "", "the item's page rule, if rules with their own keys share that one")
	format = listingFlag(command)
	return command
}

func (s *session) findHistory(ctx context.Context, name, key, source, page string) (*state.ItemHistory, error) {
	store, _, err := s.findBatch(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	all, err := state.Histories(ctx, store, key, source)
	if err != nil {
		return nil, err
	}
	var choices []string
	for _, history := range all {
		ownSource, kind, _ := history.ID.Parts()
		if len(all) == 1 || (source != "" && kind == page) {
			return history, nil
		}
		choice := fmt.Sprintf("--source %q", ownSource)
		if kind != "" {
			choice += " --page " + kind
		}
		choices = append(choices, choice)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no done batch of %s has an item with the key %q; an export's _key gives the keys", name, key)
	}
	return nil, usagef("several items have the key %q; choose one with %s", key, strings.Join(choices, " or "))
}

func (s *session) listEvents(events []state.Event, format string) error {
	return s.list(format, []string{"batch", "scraped_at", "change", "fields"}, "", func(add addRow) error {
		for i, event := range events {
			var fields any = event.Fields
			if format == export.Table && event.Change == extensions.Changed && i > 0 {
				var changes []string
				for _, c := range (&state.Difference{Before: events[i-1].Fields, After: event.Fields}).Changes() {
					changes = append(changes, fmt.Sprintf("%s: %s → %s", c.Name, c.Before, c.After))
				}
				fields = strings.Join(changes, ", ")
			}
			row := spider.NewFields("batch", event.Batch, "scraped_at", s.timeValue(event.At), "change", event.Change, "fields", fields)
			if err := add(row); err != nil {
				return err
			}
		}
		return nil
	})
}
