package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/app"
	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/spider"
)

func (s *session) pluginsCommand() *cobra.Command {
	var format *choice
	command := &cobra.Command{
		Use: "plugins", Short: "Show each plugin's health and lag, or write a new one", Args: cobra.NoArgs,
		RunE: s.withConfig(func(ctx context.Context, _ []string) error { return s.listPlugins(ctx, format.value) }),
	}
	format = listingFlag(command)
	command.AddCommand(s.newPluginCommand(), s.replayCommand(), s.skipCommand())
	return command
}

// listPlugins gives a row for each spider that a subscriber reads, and one for any other plugin.
func (s *session) listPlugins(ctx context.Context, format string) error {
	var subscriptions []app.Subscription
	err := s.eachSpider(ctx, nil, func(spider *config.Spider) error {
		own, err := s.app.SubscriptionsOf(ctx, spider)
		subscriptions = append(subscriptions, own...)
		return err
	})
	if err != nil {
		return err
	}
	columns := []string{"plugin", "roles", "spider", "state", "lag", "error"}
	return s.list(format, columns, "", func(add addRow) error {
		for _, name := range s.subscriberNames(subscriptions) {
			for _, row := range s.pluginRows(ctx, name, subscriptions) {
				if err := add(row); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// pluginRows returns a row for each of the plugin's subscriptions, and at least one.
func (s *session) pluginRows(ctx context.Context, name string, all []app.Subscription) (rows []spider.Fields) {
	roles, startErr := s.pluginRoles(ctx, name)
	own := slices.DeleteFunc(slices.Clone(all), func(sub app.Subscription) bool { return sub.Subscriber != name })
	if len(own) == 0 {
		own = []app.Subscription{{}}
	}
	for _, subscription := range own {
		status := subscription.State()
		problem := subscription.Problem()
		if startErr != nil {
			status = "cannot start"
			problem = startErr.Error()
		}
		rows = append(rows, spider.NewFields(
			"plugin", name, "roles", roles, "spider", subscription.Spider,
			"state", status, "lag", subscription.Lag, "error", s.console.mask(problem),
		))
	}
	return rows
}

// pluginRoles starts a plugin to learn its roles. The SQL hooks are no plugin of the
// config, and only take signals.
func (s *session) pluginRoles(ctx context.Context, name string) (string, error) {
	configured := s.app.Config.Plugin(name)
	if configured == nil {
		return "signals", nil
	}
	roles, err := s.app.Roles(ctx, configured)
	return strings.Join(roles, " "), err
}

// subscriberNames lists the config's plugins, and the SQL hooks if a spider has run them.
func (s *session) subscriberNames(subscriptions []app.Subscription) []string {
	names := s.app.Config.PluginNames()
	if slices.ContainsFunc(subscriptions, func(sub app.Subscription) bool { return sub.Subscriber == app.HooksSubscriber }) {
		names = append(names, app.HooksSubscriber)
	}
	return names
}
