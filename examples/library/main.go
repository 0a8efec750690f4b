// Command library crawls the demo shop from Go, with no config file. Run
// `recrawl demo --shop`, then `go run ./examples/library http://127.0.0.1:8781/`.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/spider"
)

type books struct{}

func (books) Start(_ context.Context, queue spider.Queue) error {
	return queue.Add(spider.Task{URL: os.Args[1]})
}

func (books) Parse(_ context.Context, page *spider.Response) (result spider.Result, err error) {
	result.Follow(page.CSS("a.item, a.next"), "")
	for _, book := range page.CSS("article.product") {
		result.AddItem("sku", book.Attr("data-sku"), "name", book.CSS("h1").Text())
	}
	return result, nil
}

func main() {
	ctx := context.Background()
	store, err := sqlite.OpenMemory(ctx, "books") // or sqlite.Open(ctx, "data", "books"), to survive a kill
	check(err)
	summary, err := batch.Run(ctx, store, batch.NewJob(books{}))
	check(err)
	for item, err := range batch.Items(ctx, store, summary.Number, "") {
		check(err)
		fmt.Println(item.Fields)
	}
	check(store.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
