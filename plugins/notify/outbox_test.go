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
				testenv.Check(t, box.send(t.Context(), []alert{{id: id}}))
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

func TestAChannelThatStaysDownHoldsUpNoOtherAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []string
		answer := errors.New("the service is down")
		down := &channel{name: "down", send: func(_ context.Context, text string, _ []alert) error {
			if answer == nil {
				got = append(got, text)
			}
			return answer
		}}
		up := &channel{name: "up", send: func(context.Context, string, []alert) error { return nil }}
		box := outbox{folder: t.TempDir(), channels: []*channel{down, up}}
		testenv.Check(t, box.send(t.Context(), []alert{{id: "1", Text: "first"}}))
		testenv.Check(t, box.send(t.Context(), []alert{{id: "2", Text: "second"}}))
		answer = nil
		time.Sleep(time.Minute)
		testenv.Check(t, box.send(t.Context(), nil))
		testenv.Equal(t, got, []string{"first", "second"})
	})
}

func TestARecipientWhoIsRefusedForNowIsTriedAgainAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []string
		mail := &channel{name: "email"}
		mail.send = func(context.Context, string, []alert) error {
			got = append(got, "all")
			return &refusedError{delivered: true, temporary: []string{"late"}}
		}
		mail.sendTo = func(_ context.Context, _ string, _ []alert, recipients []string) error {
			got = append(got, recipients...)
			return nil
		}
		box := outbox{folder: t.TempDir(), channels: []*channel{mail}}
		for range 10 {
			testenv.Check(t, box.send(t.Context(), []alert{{id: "1"}}))
			time.Sleep(30 * time.Second)
		}
		testenv.Equal(t, got, []string{"all", "late"})
	})
}
