// Command colly is the peer: Colly v2 with 64 workers and a keep-alive pool. It
// reads URLs from standard input and prints an item for each page. With an argument, it reads real pages.
package main

import (
	"bufio"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/gocolly/colly/v2"
)

const workers = 64

func main() {
	var mu sync.Mutex
	out := bufio.NewWriter(os.Stdout)
	emit := func(item map[string]any) {
		mu.Lock()
		defer mu.Unlock()
		check(json.NewEncoder(out).Encode(item))
	}

	c := colly.NewCollector()
	c.WithTransport(&http.Transport{MaxIdleConns: workers, MaxIdleConnsPerHost: workers})
	readProduct := func(e *colly.HTMLElement) {
		emit(map[string]any{
			"sku": e.Attr("data-sku"), "name": e.ChildText("h1"), "price": e.ChildText("p.price"),
			"brand": e.ChildText("a.brand"), "stock": e.ChildText("span.stock"),
		})
	}
	if len(os.Args) == 1 {
		c.OnHTML("article.product", readProduct)
	} else {
		c.OnHTML("html", func(e *colly.HTMLElement) {
			emit(map[string]any{
				"title": e.ChildText("title"), "description": e.ChildAttr("meta[name=description]", "content"),
				"h1": e.ChildText("h1"), "h2": e.ChildTexts("h2"),
			})
		})
	}
	c.OnResponse(func(r *colly.Response) {
		if strings.Contains(r.Headers.Get("Content-Type"), "json") {
			var item map[string]any
			check(json.Unmarshal(r.Body, &item))
			emit(item)
		}
	})

	urls := make(chan string, workers)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for url := range urls {
				check(c.Visit(url))
			}
		})
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		urls <- lines.Text()
	}
	close(urls)
	running.Wait()
	check(out.Flush())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
