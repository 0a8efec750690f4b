package cli

import (
	"context"
	"strings"
)

// printedRejections is how many of a plugin's rejected items a summary names.
const printedRejections = 3

// printRejections prints, as lines of a summary, the items of a spider that plugins could
// not write.
func (s *session) printRejections(ctx context.Context, spiderName string) error {
	spiders, err := s.spiders([]string{spiderName})
	if err != nil {
		return err
	}
	subscriptions, err := s.app.SubscriptionsOf(ctx, spiders[0])
	if err != nil {
		return err
	}
	for _, sub := range subscriptions {
		if sub.Rejected == 0 {
			continue
		}
		s.printf("  plugin  %s by %s, which tries again with the next done batch; see `%s`",
			sub.RejectedCount(), sub.Subscriber, s.suggest("plugins"))
		lines := strings.Split(sub.Rejections, "\n")
		for _, line := range lines[:min(len(lines), printedRejections)] {
			s.printf("          %s", s.console.mask(line))
		}
	}
	return nil
}
