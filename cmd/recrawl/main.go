// Command recrawl refreshes the same sources again and again, on a calendar.
package main

import (
	"os"

	"github.com/recrawl/recrawl/internal/command/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
