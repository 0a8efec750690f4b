package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/command/values"
	"github.com/recrawl/recrawl/internal/engine/schedule"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/spider"
)

// maxSlots is the largest --count.
const maxSlots = 10_000

func (s *session) scheduleCommand() *cobra.Command {
	var format *choice
	var from string
	var count int
	run := func(ctx context.Context, args []string) error {
		return s.listSlots(ctx, args, from, count, format.value)
	}
	command := s.spiderCommand("schedule [SPIDER]", "List the next slots", run)
	command.Flags().StringVar(&from, "from", "", "list the slots after this `time` (default: now)")
	command.Flags().IntVar(&count, "count", 5, "how many for each spider")
	format = listingFlag(command)
	return command
}

func (s *session) listSlots(ctx context.Context, args []string, from string, count int, format string) (err error) {
	after := time.Now().In(s.app.Config.Zone)
	if from != "" {
		after, _, err = values.Time(from, after)
		if err != nil {
			return usagef("--from %q is not a time such as %s", from, time.Now().Format(time.RFC3339))
		}
	}
	if count < 1 || count > maxSlots {
		return usagef("--count must be from 1 to %d", maxSlots)
	}
	slots, err := s.nextSlots(ctx, args, after, count)
	if err != nil {
		return err
	}
	const none = "No schedule is in force, so only `recrawl run` starts a batch."
	return s.list(format, []string{"spider", "slot"}, none, func(add addRow) error {
		for _, slot := range slots {
			if err := add(spider.NewFields("spider", slot.spider, "slot", s.timeValue(slot.at))); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *session) pauseCommand() *cobra.Command {
	return s.spiderCommand("pause SPIDER", "Open no batch on the schedule until resume", func(ctx context.Context, args []string) error {
		return s.setPaused(ctx, args[0], true, "The schedule of %s is paused. A batch that is running goes on.")
	})
}

func (s *session) resumeCommand() *cobra.Command {
	return s.spiderCommand("resume SPIDER", "Follow the schedule again, from its next slot", func(ctx context.Context, args []string) error {
		return s.setPaused(ctx, args[0], false, "The schedule of %s goes on from its next slot.")
	})
}

// setPaused pauses or resumes a schedule, and prints message with the spider's name in it.
func (s *session) setPaused(ctx context.Context, name string, paused bool, message string) error {
	store, err := s.app.Store(ctx, name)
	if err != nil {
		return err
	}
	if err := state.SetPaused(ctx, store, paused); err != nil {
		return err
	}
	s.printf(message, name)
	return nil
}

type slot struct {
	spider string
	at     time.Time
}

// nextSlots returns up to count slots for the spider in args, or for each spider,
// soonest first.
func (s *session) nextSlots(ctx context.Context, args []string, after time.Time, count int) (slots []slot, err error) {
	err = s.eachSpider(ctx, args, func(spider *config.Spider) error {
		cron := spider.Job.Schedule
		if cron == nil {
			return nil
		}
		store, err := s.app.StoreForReading(ctx, spider.Name)
		if err != nil {
			return err
		}
		calendar, err := schedule.ReadCalendar(ctx, store, cron, after)
		if err != nil {
			return err
		}
		if calendar.Paused() {
			s.tellf("The schedule of %s is paused; `%s` lets it go on.", spider.Name, s.suggest("resume %s", spider.Name))
			return nil
		}
		at := after
		for range count {
			at = cron.Next(calendar.Anchor, at)
			if at.IsZero() {
				break
			}
			slots = append(slots, slot{spider.Name, at})
		}
		return nil
	})
	slices.SortStableFunc(slots, func(a, b slot) int { return a.at.Compare(b.at) })
	return slots, err
}
