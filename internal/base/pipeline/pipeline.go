// Package pipeline passes the items of a page through an item processor.
package pipeline

import (
	"context"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// A PageProcessor is an item processor that takes all items of a page at once,
// those already dropped included. A plugin in another process is one.
type PageProcessor interface {
	ProcessItems(ctx context.Context, origin extensions.Origin, items []spider.Item) error
}

// Run passes the items of a page that are not yet dropped through p.
func Run(ctx context.Context, p extensions.ItemProcessor, origin extensions.Origin, items []spider.Item) error {
	if page, ok := p.(PageProcessor); ok {
		return page.ProcessItems(ctx, origin, items)
	}
	for i := range items {
		if items[i].Drop == "" {
			if err := p.ProcessItem(ctx, origin, &items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
