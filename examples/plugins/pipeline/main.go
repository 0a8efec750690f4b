// Command pipeline is a plugin that drops items without a price and adds a currency.
package main

import (
	"context"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/extensions/plugin"
	"github.com/recrawl/recrawl/spider"
)

type pipeline struct{}

func (pipeline) ProcessItem(_ context.Context, _ extensions.Origin, item *spider.Item) error {
	if spider.Blank(item.Fields.Get("price")) {
		item.Drop = "no price"
	}
	item.Fields = item.Fields.With("currency", "CNY")
	return nil
}

func main() { plugin.Serve(pipeline{}) }
