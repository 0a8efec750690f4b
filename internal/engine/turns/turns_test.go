package turns_test

import (
	"testing"

	"github.com/recrawl/recrawl/internal/engine/turns"
	"github.com/recrawl/recrawl/internal/testenv"
)

func granted(all ...*turns.Turn) (marks string) {
	for _, turn := range all {
		select {
		case <-turn.Granted():
			marks += "x"
		default:
			marks += "."
		}
	}
	return marks
}

func TestTurnsComeInOrder(t *testing.T) {
	queue := turns.NewQueue(1)
	var all []*turns.Turn
	for range 4 {
		all = append(all, queue.Join())
	}
	testenv.Equal(t, granted(all...), "x...")
	testenv.Equal(t, queue.TryTake() == nil, true)
	all[1].End()
	all[0].End()
	all[0].End()
	testenv.Equal(t, granted(all...), "x.x.")
	testenv.Equal(t, queue.HasWaiting(), true)
}

func TestATurnThatStepsBackCountsAgain(t *testing.T) {
	queue := turns.NewQueue(1)
	downstream := queue.Join()
	upstream := queue.Join()
	other := queue.Join()
	stepBack := turns.StepAside(turns.With(t.Context(), downstream))
	testenv.Equal(t, granted(upstream, other), "x.")
	stepBack()
	upstream.End()
	testenv.Equal(t, granted(other), ".")
	downstream.End()
	testenv.Equal(t, granted(other), "x")
}
