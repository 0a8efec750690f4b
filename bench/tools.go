//go:build tools

package main

import (
	// The linter loads the project's rules from this module too, and they are written with this package.
	_ "github.com/quasilyte/go-ruleguard/dsl"

	// The benchmark builds recrawl from this module, which must therefore require it.
	_ "github.com/recrawl/recrawl/cmd/recrawl"
)
