//go:build ruleguard

// Package lint holds the project's own rules for gocritic.
package lint

import "github.com/quasilyte/go-ruleguard/dsl"

func packedAssignment(m dsl.Matcher) {
	m.Match(`$a, $b = $c, $d`).
		Where(m["a"].Text != m["d"].Text || m["b"].Text != m["c"].Text).
		Report("one statement changes one thing: give each assignment its own line")
	m.Match(`$_, $_, $*_ = $_, $_, $_, $*_`, `$_, $_, $*_ := $_, $_, $_, $*_`).
		Report("one statement does one thing: give each assignment its own line")
}

func sideEffectInHeader(m dsl.Matcher) {
	const advice = "move the side effect out of the header, to a line of its own"
	m.Match(
		`if $init; $_ { $*_ }`, `if $init; $_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ }`, `if $init; $_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`switch $init; { $*_ }`, `switch $init; $_ { $*_ }`,
	).
		Where(!m["init"].Text.Matches(`^[\w, ]+ := `) && !m["init"].Text.Matches(`^([\w.\[\]]+, )*\w*[eE]rr = `)).
		At(m["init"]).
		Report(advice)
}

func eagerErrors(m dsl.Matcher) {
	m.Match(`cmp.Or($first, $*_)`).
		Where(m["first"].Type.Is("error")).
		Report("cmp.Or runs all of its arguments, even after an error: check each error in turn")
}
