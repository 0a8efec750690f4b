package extract_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/internal/engine/extract"
	"github.com/recrawl/recrawl/internal/engine/state"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// listing gives an item for each li, and follows each link.
type listing struct{ spider.Spider }

func (listing) Parse(_ context.Context, page *spider.Response) (result spider.Result, _ error) {
	for _, row := range page.CSS("li") {
		result.AddItem("sku", row.Attr("id"), "shop", row.Attr("class"))
	}
	result.Follow(page.CSS("a"), "detail")
	return result, nil
}

func (listing) Version(string) string { return "1" }

func read(t *testing.T, options extract.Options, html string) (items []string, links []spider.Task) {
	options.Spider = listing{}
	options.Name = "s"
	extractor := extract.New(options)
	task, _ := state.NewFirstTask(spider.Task{URL: "https://shop.example/list/"}, nil)
	result, err := extractor.Parse(t.Context(), task, &spider.Response{URL: task.URL, Body: []byte(html)})
	testenv.Check(t, err)
	scraped, err := extractor.Items(t.Context(), task, task.URL, result.Items)
	testenv.Check(t, err)
	for _, item := range scraped {
		_, _, key := item.Row.ID.Parts()
		items = append(items, strings.TrimSpace(item.Source+" "+key+" "+item.Drop))
	}
	return items, result.Tasks
}

func TestItemsGetTheirSourceAndKey(t *testing.T) {
	items, _ := read(t, extract.Options{Key: []string{"sku"}, Source: "{shop}"}, "<li id=1 class=A><li id=2><li class=B>")
	testenv.Equal(t, items, []string{"A 1", "s 2", "B  no value for key field sku"})
}

func TestEqualItemsWithoutAKeyDifferByPosition(t *testing.T) {
	items, _ := read(t, extract.Options{}, "<li><li>")
	testenv.Contains(t, items[0], "s https://shop.example/list/#", "-0001")
	testenv.Equal(t, items[1], strings.Replace(items[0], "-0001", "-0002", 1))
}

func TestLinksAreResolvedAndHoldNoSecret(t *testing.T) {
	options := extract.Options{Secrets: secret.NewSet(map[string]string{"TOKEN": "hush-hush"})}
	_, links := read(t, options, "<a href='../p?t=hush-hush#top'></a><a href=mailto:a@shop.example></a>")
	testenv.Equal(t, len(links), 1)
	testenv.Contains(t, links[0].Method+" "+links[0].URL, "GET https://shop.example/p?t=", "TOKEN")
}

func TestWhenACachedResultNeedsNoRequest(t *testing.T) {
	now := time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)
	cached := &state.CachedPage{Stamp: "May", FetchedAt: now.Add(-time.Hour).UnixMilli()}
	cached.SetResult(spider.Result{Items: make([]spider.Item, 1)})
	isFresh := func(task spider.Task, incremental bool) bool {
		return extract.IsFresh(cached, &state.Task{Task: task}, incremental, now)
	}
	testenv.Equal(t, isFresh(spider.Task{}, false), false)
	testenv.Equal(t, isFresh(spider.Task{Stamp: "May"}, false), true)
	testenv.Equal(t, isFresh(spider.Task{Stamp: "June"}, true), false)
	testenv.Equal(t, isFresh(spider.Task{FreshFor: 2 * time.Hour}, false), true)
	testenv.Equal(t, isFresh(spider.Task{FreshFor: time.Hour}, false), false)
	testenv.Equal(t, isFresh(spider.Task{}, true), true)
	testenv.Equal(t, isFresh(spider.Task{Listing: true}, true), false)
}
