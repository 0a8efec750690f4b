package linkheader

import (
	"strings"
	"testing"
)

func FuzzLinkHeader(f *testing.F) {
	f.Add(`</a>; title="x, \" <y>"; rel="prev next", <b>;rel=next`)
	f.Fuzz(func(t *testing.T, header string) {
		for _, target := range Targets([]string{header}, "next") {
			if !strings.Contains(header, target) {
				t.Errorf("%q is no target of %q", target, header)
			}
		}
	})
}
