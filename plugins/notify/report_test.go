package notify

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/stats"
)

func TestAReportThatFailsIsTriedEachMinuteAndThenWaitsForItsNextSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := newReporter(&settings{Report: "0 9 * * *"}, t.TempDir(), time.UTC)
		testenv.Check(t, err)
		var attempts []string
		r.start(t.Context(), func(_ context.Context, alerts []alert) error {
			attempts = append(attempts, time.Now().UTC().Format("Jan 2 15:04 ")+alerts[0].id)
			if len(attempts) < 3 {
				return errors.New("the service is down")
			}
			return nil
		})
		time.Sleep(48 * time.Hour)
		testenv.Check(t, r.close(t.Context()))
		testenv.Equal(t, attempts, []string{
			"Jan 1 09:00 report 1999-12-31", "Jan 1 09:01 report 1999-12-31", "Jan 1 09:02 report 1999-12-31", "Jan 2 09:00 report 2000-01-01",
		})
	})
}

func TestSourcesWithoutItemsComeFirstAndThenTheLargest(t *testing.T) {
	rows := []stats.Row{{Source: "small", Counts: stats.Counts{Items: 1}}, {Source: "empty"}, {Source: "large", Counts: stats.Counts{Items: 9}}}
	var names []string
	for line := range strings.Lines(table("day", rows)) {
		name, _, _ := strings.Cut(line, ":")
		names = append(names, name)
	}
	testenv.Equal(t, names, []string{"recrawl, day", "empty", "large", "small"})
}
