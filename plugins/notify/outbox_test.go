package notify

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAChannelThatFailsBacksOffUntilItSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		attempts := 0
		answer := errors.New("the service is down")
		bot := &channel{name: "bot", send: func(context.Context, string, []alert) error {
			attempts++
			return answer
		}}
		box := outbox{folder: t.TempDir(), channels: []*channel{bot}}
		failForAMinute := func(id string) {
			attempts = 0
			for range 600 {
				testenv.Contains(t, box.send(t.Context(), []alert{{id: id}}), "bot: the service is down")
				time.Sleep(100 * time.Millisecond)
			}
			// Seven waits that double from 250 ms fit in a minute, with their jitter. The eighth does not.
			testenv.Equal(t, attempts, 8)
		}
		failForAMinute("first")

		down := answer
		answer = nil
		time.Sleep(time.Minute)
		testenv.Check(t, box.send(t.Context(), []alert{{id: "first"}}))
		answer = down
		failForAMinute("second")
	})
}
