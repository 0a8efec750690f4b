package alert

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAReportThatFailsIsTriedEachMinuteAndThenWaitsForItsNextSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		schedule, err := batch.ParseSchedule("0 9 * * *", time.UTC)
		testenv.Check(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 48*time.Hour)
		defer cancel()
		var attempts []string
		atEachSlot(ctx, schedule, func(slot time.Time) error {
			attempts = append(attempts, time.Now().UTC().Format("15:04 for ")+slot.Format("Jan 2"))
			if len(attempts) < 3 {
				return errors.New("the stats are down")
			}
			return nil
		})
		testenv.Equal(t, attempts, []string{"09:00 for Jan 1", "09:01 for Jan 1", "09:02 for Jan 1", "09:00 for Jan 2"})
	})
}
