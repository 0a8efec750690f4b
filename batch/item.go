package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/zeebo/xxh3"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/internal/base/template"
	"github.com/recrawl/recrawl/spider"
)

const (
	maxSource = 256
	maxKey    = 512
	maxReason = 200
)

// Reasons for which the runner drops an item.
const (
	DropDuplicate = "duplicate"
	dropNoKey     = "no value for key field "
)

// A scraped item has been through the pipeline.
type scraped struct {
	row    ItemRow
	source string
	fields spider.Fields
	drop   string
}

// scrape passes a page's items through the pipeline and identifies them. The
// result has one element for each item.
func (c *crawler) scrape(ctx context.Context, t *task, url string, items []spider.Item) ([]scraped, error) {
	if len(items) == 0 {
		return nil, nil
	}
	for _, processor := range c.job.Pipeline {
		var processed []spider.Item
		err := c.extension(ctx, func() error {
			processed = slices.Clone(items)
			return extensions.ProcessItems(ctx, processor, t.origin(&c.record, url), processed)
		})
		if err != nil {
			return nil, fetch.Permanent(err)
		}
		items = processed
	}

	all, total := make([]scraped, len(items)), 0
	for i := range items {
		item := items[i]
		if item.Drop == "" {
			var err error
			if item.Fields, err = spider.ParseFields([]byte(item.Fields.JSON())); err != nil {
				return nil, fetch.Permanent(fmt.Errorf("an item's fields: %w", err))
			}
			if total += len(item.Fields); len(item.Fields) > maxRow {
				return nil, tooLarge("an item", len(item.Fields), maxRow)
			} else if total > maxPageBytes {
				return nil, tooLarge("the page's items", total, maxPageBytes)
			}
		}
		all[i] = c.identify(t, url, &item)
	}
	return all, nil
}

func tooLarge(what string, size, limit int) error {
	return fetch.Permanent(fmt.Errorf("%s of %s: the limit is %s", what, humanize.IBytes(uint64(size)), humanize.IBytes(uint64(limit))))
}

func (c *crawler) identify(t *task, url string, item *spider.Item) scraped {
	s := scraped{fields: spider.Fields(item.Fields.JSON()), drop: clip(item.Drop, maxReason)}
	s.source = c.label(item.Source, url, item.Fields, t.Task.Fields)

	kind, names := "", c.job.Key
	if len(item.Key) > 0 {
		kind, names = item.Page, item.Key
	}
	key, parts := item.Place, make([]string, len(names))
	for i, name := range names {
		value := item.Fields.Get(name)
		if parts[i] = spider.TextOf(value); spider.Blank(value) {
			s.drop = cmp.Or(s.drop, dropNoKey+name)
		}
	}
	if len(parts) == 1 {
		key = parts[0]
	} else if len(parts) > 1 {
		key = string(spider.AppendJSON(nil, parts))
	}
	if len(key) > maxKey {
		key = fmt.Sprintf("%s#%x", clip(key, maxKey-40), xxh3.HashString128(key).Bytes())
	}

	s.row = ItemRow{
		ID: NewItemID(s.source, kind, key), Version: xxh3.HashString(string(s.fields)) | 1,
		Compare: hashFields(item.Fields, item.Ignore), Size: len(s.fields),
		Batch: c.record.Number, Request: t.row.ID.Request(), Page: item.Page, URL: url,
	}
	return s
}

// label returns own, or the job's source if the fields give it a value, or the
// spider's name.
func (c *crawler) label(own, url string, fields ...spider.Fields) string {
	if own == "" {
		own, _ = c.source.Text(template.In(url, fields...))
	}
	return cmp.Or(clip(strings.ReplaceAll(own, "\x00", ""), maxSource), c.record.Spider)
}
