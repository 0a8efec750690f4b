package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/strict"
)

// A choice is a flag with a fixed set of values.
type choice struct {
	value   string
	options []string
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return strings.Join(c.options, "|") }

func (c *choice) Set(value string) error {
	c.value = strings.ToLower(value)
	if !slices.Contains(c.options, c.value) {
		return errors.New(strict.Suggest(value, c.options))
	}
	return nil
}

// choiceFlag adds a choice to a command. Its default is the first option.
func choiceFlag(command *cobra.Command, name, usage string, options ...string) *choice {
	c := &choice{value: options[0], options: options}
	command.Flags().Var(c, name, usage)
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(options, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return c
}
