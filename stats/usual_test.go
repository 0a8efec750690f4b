package stats

import "testing"

func TestASourceIsJudgedByItsUsual(t *testing.T) {
	for _, c := range []struct {
		counts      []int64
		incremental bool
		want        Verdict
	}{
		{[]int64{30, 16}, false, Low},
		{[]int64{30, 30, 31, 22}, false, ""},
		{[]int64{30, 30, 30, 16, 16}, false, Low},
		{[]int64{30, 30, 900, 30}, false, ""},
		{[]int64{3, 3, 3, 2}, false, ""},
		{[]int64{1, 1, 0}, false, Empty},
		{[]int64{1, 0, 1, 1, 0}, false, ""},
		{[]int64{0, 0, 0, 40, 20}, false, Low},
		{[]int64{300, 4, 0}, true, ""},
		{[]int64{300, 1, 2, 1, 0, 0}, true, ""},
		{[]int64{300, 30, 28, 31, 0}, true, Empty},
		{[]int64{300, 30, 28, 31, 16}, true, Low},
		{[]int64{300, 6, 7, 5, 3}, true, ""},
		{[]int64{300, 30, 0, 0, 31, 30, 29, 28, 30, 0, 0}, true, ""},
		{[]int64{300, 30, 0, 0, 31, 30, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, true, Empty},
	} {
		var yields []*Yield
		for i, count := range c.counts {
			yields = append(yields, &Yield{Batch: i + 1, Items: map[string]int64{"a": count}})
		}
		if got := Judge(yields, c.incremental)[0].Verdict; got != c.want {
			t.Errorf("%v, incremental %v: got %q, want %q", c.counts, c.incremental, got, c.want)
		}
	}
}
