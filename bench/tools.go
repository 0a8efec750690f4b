//go:build tools

package main

// The benchmark builds recrawl from this module, which must therefore require it.
import _ "github.com/recrawl/recrawl/cmd/recrawl"
