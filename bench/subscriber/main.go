// Command subscriber counts every signal, and prints the count when a batch closes.
package main

import (
	"context"
	"fmt"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
)

type counter struct{ signals int }

func (c *counter) Receive(_ context.Context, delivery *extensions.Delivery) error {
	for _, s := range delivery.Signals {
		switch s.Kind {
		case extensions.ResponseReceived, extensions.ItemScraped, extensions.TaskDone:
			c.signals++
		case extensions.SpiderClosed:
			fmt.Println("counted", c.signals)
		default:
		}
	}
	return nil
}

func main() { plugin.Serve(&counter{}) }
