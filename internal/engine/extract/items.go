package extract

import (
	"context"
	"fmt"
	"slices"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/pipeline"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/engine/usercode"
	"github.com/recrawl/recrawl/spider"
)

// MaxPageBytes bounds the fields of all items of one page.
const MaxPageBytes = 32 << 20

// Items passes a page's items through the pipeline and identifies them. The result
// has one element for each item.
func (e *Extractor) Items(ctx context.Context, task *state.Task, url string, items []spider.Item) ([]state.ScrapedItem, error) {
	if len(items) == 0 {
		return nil, nil
	}
	parsed := items
	items, err := e.runPipeline(ctx, task, url, parsed)
	if err != nil {
		return nil, err
	}
	scraped := make([]state.ScrapedItem, len(items))
	total := 0
	for i, item := range items {
		if item.Drop == "" {
			// What nobody has downloaded by now, as in a trial, is only a link.
			item.Fields = spider.ReplaceFiles(item.Fields, func(url string) spider.Fields { return spider.NewFields("url", url) })
			if item.Fields, err = spider.ParseFields([]byte(item.Fields.JSON())); err != nil {
				return nil, fmt.Errorf("an item's fields: %w", err)
			}
			total += len(item.Fields)
			if len(item.Fields) > state.MaxRow {
				return nil, state.TooLarge("an item", len(item.Fields), state.MaxRow)
			}
			if total > MaxPageBytes {
				return nil, state.TooLarge("the page's items", total, MaxPageBytes)
			}
		}
		scraped[i] = e.identify(task, url, &item)
		scraped[i].LacksValue = scraped[i].LacksValue || parsed[i].Drop != ""
	}
	return scraped, nil
}

// IDs returns those that a page's items have before any pipeline.
func (e *Extractor) IDs(task *state.Task, url string, items []spider.Item) (ids []store.ItemID) {
	for _, item := range items {
		if scraped := e.identify(task, url, &item); scraped.Drop == "" {
			ids = append(ids, scraped.Row.ID)
		}
	}
	return ids
}

// runPipeline leaves the given items as they are, since the page cache holds them too.
func (e *Extractor) runPipeline(ctx context.Context, task *state.Task, url string, items []spider.Item) ([]spider.Item, error) {
	origin := extensions.Origin{
		Spider: e.options.Name, Batch: e.options.Batch, URL: url, Page: task.Page, Fields: task.Fields, State: task.State,
	}
	for _, processor := range e.options.Pipeline {
		var processed []spider.Item
		counts, err := usercode.Counting(ctx, e.options.GiveUpAfter, func(ctx context.Context) error {
			processed = slices.Clone(items)
			return pipeline.Run(ctx, processor, origin, processed)
		})
		spider.CountAll(ctx, counts)
		if err != nil {
			return nil, err
		}
		items = processed
	}
	return items, nil
}
