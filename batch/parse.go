package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/recrawl/recrawl/internal/base/fetch"
	"github.com/recrawl/recrawl/spider"
)

// A parseError is the spider's, or the page's, and is signalled as spider_error.
type parseError struct{ error }

func (e parseError) Unwrap() error { return e.error }

func (c *crawler) unpack(ctx context.Context, t *task, response *fetch.Response) (*spider.Response, error) {
	if err := c.unpacking.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.unpacking.Release(1)
	return response.Page(t.Task, c.job.Encoding)
}

// parse returns the spider's result for a page, made ready by tidy.
func (c *crawler) parse(ctx context.Context, t *task, page *spider.Response) (result spider.Result, err error) {
	if t.Task.Render {
		if err := c.render(ctx, t, page); err != nil {
			return result, fmt.Errorf("render: %w", err)
		}
	}
	weight := int64(min(len(page.Body), parseBudget))
	if err := c.parsing.Acquire(ctx, weight); err != nil {
		return result, err
	}
	defer c.parsing.Release(weight)

	err = c.extension(ctx, func() (err error) {
		result, err = c.job.Spider.Parse(ctx, page)
		return err
	})
	if errors.Is(err, spider.ErrRetry) || errors.Is(err, spider.ErrGone) {
		return result, err
	}
	if err = cmp.Or(page.Err(), err); err != nil {
		return result, fetch.Permanent(parseError{err})
	}
	return c.tidy(t, page.URL, result), nil
}

// tidy gives items their page and place and normalizes links, dropping those
// that are not http or https, as a browser's user would pass them by.
func (c *crawler) tidy(t *task, pageURL string, result spider.Result) spider.Result {
	settle := func(item *spider.Item, position int, needsPlace bool) {
		item.Page, item.Fields = cmp.Or(item.Page, t.Task.Page), maskFields(item.Fields, c.echoes)
		if item.Place == "" && needsPlace {
			item.Place = place(t.Task.URL, t.row.ID, cmp.Or(item.Position, position))
		}
	}
	for i := range result.Items {
		settle(&result.Items[i], i+1, len(c.job.Key) == 0)
	}
	links, position := make([]spider.Task, 0, len(result.Tasks)), len(result.Items)
	for _, link := range result.Tasks {
		if link.Partial != nil {
			link.Partial, position = new(*link.Partial), position+1
			settle(link.Partial, position, true)
		}
		link.Invalid = ""
		if strings.TrimSpace(link.URL) != "" && normalize(&link, pageURL, c.secrets) == nil {
			links = append(links, link)
		} else if link.Partial != nil {
			result.Items = append(result.Items, *link.Partial)
		}
	}
	result.Tasks = links
	return result
}
