package cli

import (
	"context"
	"strings"
)

// printedRejections is how many of a plugin's rejected items a summary names.
const printedRejections = 3

// printRejections prints, as lines of a summary, the items of a spider that plugins could
// not write. It reports whether there are any.
func (s *session) printRejections(ctx context.Context, spiderName string) (found bool, err error) {
	spiders, err := s.spiders([]string{spiderName})
	if err != nil {
		return false, err
	}
	subscriptions, err := s.app.SubscriptionsOf(ctx, spiders[0])
	if err != nil {
		return false, err
	}
	for _, sub := range subscriptions {
		if sub.Rejected == 0 {
			continue
		}
		found = true
		s.printf("  plugin  %s by %s, which tries again with the next done batch; see `%s`",
			sub.RejectedCount(), sub.Subscriber, s.suggest("plugins"))
		lines := strings.Split(sub.Rejections, "\n")
		for _, line := range lines[:min(len(lines), printedRejections)] {
			s.printf("          %s", s.console.mask(line))
		}
	}
	return found, nil
}
