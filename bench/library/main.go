// Command library is the crawl job as a Go program would do it. It reads URLs from
// standard input, keeps its store in the folder that it is given, and prints the items.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/batch/sqlite"
	"github.com/recrawl/recrawl/spider"
)

type products struct{ spider.Skimmer }

func (*products) Start(_ context.Context, queue spider.Queue) error {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if err := queue.Add(spider.Task{URL: lines.Text()}); err != nil {
			return err
		}
	}
	return nil
}

func (p *products) Parse(_ context.Context, page *spider.Response) (result spider.Result, err error) {
	p.Read(page, func() {
		result = spider.Result{}
		for _, product := range page.CSS("article.product") {
			text := func(selector string) string { return product.CSS(selector).Text() }
			result.AddItem("sku", product.Attr("data-sku"), "name", text("h1"), "price", text("p.price"),
				"brand", text("a.brand"), "stock", text("span.stock"))
		}
	})
	return result, nil
}

func main() {
	ctx := context.Background()
	job := batch.NewJob(&products{})
	job.Concurrency = 64
	job.PerHost = 64
	job.Key = []string{"sku"}
	store, err := sqlite.Open(ctx, os.Args[1], "s")
	check(err)
	summary, err := batch.Run(ctx, store, job)
	check(err)
	out := bufio.NewWriter(os.Stdout)
	for item, err := range batch.Items(ctx, store, summary.Number, "") {
		check(err)
		_, _ = fmt.Fprintln(out, item.Fields) // Flush reports a failure
	}
	check(out.Flush())
	check(store.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
