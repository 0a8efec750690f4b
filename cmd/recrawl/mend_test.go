//go:build unix

package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/internal/command/shop"
	"github.com/recrawl/recrawl/internal/testenv"
)

func TestLearnWritesASpiderThatRuns(t *testing.T) {
	t.Parallel()
	site := serve(t, shop.New())
	p := newProject(t, site, "# The shop.\n[spiders.s]\nkey = ['sku']  # from the page\ntasks.urls = 'SITE/book/{1..9}'\n")
	said := p.run(3, "learn s "+site+"/book/1 sku=B0001 price=26.31 colour=mauve --write")
	testenv.Contains(t, said, `type = "number"`, "price: gives a value on 8 of 8 other pages", "colour: not found")
	p.write("examples.csv", "URL;Supplier\r\n\r\nSITE/book/2;山海图书\r\nSITE/book/3;东方书局\r\n")
	p.run(0, "learn s --examples examples.csv --write")
	testenv.Contains(t, p.read("config.toml"), "# The shop.\n", "key = ['sku']  # from the page\n")
	p.run(0, "run s")
	testenv.Contains(t, p.rows("export s", "sku", "price", "supplier"), "B0004 48.24 northwind")

	// A list's rule gets rows, and goes on following its next link.
	p = newProject(t, site, "[spiders.s]\ntasks.urls = 'SITE/list/1'\npages.list.follow = [{ css = 'a.next' }]\n")
	p.run(0, "learn s "+site+"/list/1 sku=B0001 sku=B0002 --write")
	testenv.Contains(t, p.run(0, "run s"), fmt.Sprint(shop.Books, " stored"))
}

// A changingShop has 30 products on three list pages. From its second week on it has another design,
// in which a third of the prices are new, with the old ones struck through.
type changingShop struct {
	isRedesigned, listsToo atomic.Bool
	requests               atomic.Int64
}

func (s *changingShop) price(id int) int {
	if s.isRedesigned.Load() && id%3 == 0 {
		return 80 + id*7
	}
	return 100 + id*7
}

func (s *changingShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	w.Header().Set("Content-Type", "text/html")
	kind, number, _ := strings.Cut(r.URL.Path[1:], "/")
	id, _ := strconv.Atoi(number)
	page := ""
	switch {
	case kind == "list":
		row := `<li><a class="item" href="/p/%d">Product</a>`
		next := `<a class="next" href="/list/%d">Next</a>`
		if s.listsToo.Load() {
			row = `<div class="c1"><h3><a href="/p/%d">Product</a></h3></div>`
			next = `<nav><a href="/list/%d">Next</a></nav>`
		}
		page = `<a href="/about">About</a>`
		for i := range 10 {
			page += fmt.Sprintf(row, id*10-9+i)
		}
		if id < 3 {
			page += fmt.Sprintf(next, id+1)
		}
	case kind == "p" && !s.isRedesigned.Load():
		page = fmt.Sprintf(`<h1>Product %d</h1><p class="price">$%d</p><p class="maker">Maker %d</p><p class="stock">%d left</p>`, id, s.price(id), id%7, id+500)
	case kind == "p":
		page = fmt.Sprintf(`<aside><p class="c9">$%d</p></aside><main><h1>Product %d</h1><div>`, s.price(id+1), id)
		if id%3 == 0 {
			page += fmt.Sprintf(`<del class="c8">$%d</del>`, 100+id*7)
		}
		page += fmt.Sprintf(`<span class="c9">$%d</span></div><dl><dt>Made by<dd>Maker %d</dl></main>`, s.price(id), id%7)
	}
	_, _ = fmt.Fprint(w, page)
}

const mendedSpider = `include = ["shared.toml"]
[spiders.s]
extends = "shop"
key = ["name"]
tasks = { urls = ["SITE/list/1"], page = "list" }
`

const mendedTemplate = `[templates.shop.pages.list]
follow = [
  { css = "a.item", page = "product" },  # each product
  { css = "a.next", page = "list" },
]

[templates.shop.pages.product.fields]
name = "h1"
price = { css = ".price", type = "number", required = true }  # in dollars
maker = ".maker"
`

func TestARedesignIsMendedWithoutARequest(t *testing.T) {
	t.Parallel()
	site := &changingShop{}
	p := newProject(t, serve(t, site), mendedSpider)
	p.write("shared.toml", mendedTemplate+"stock = '.stock'\n")
	p.run(0, "run s")
	testenv.Contains(t, p.run(1, "repair s"), "no earlier done batch")
	site.isRedesigned.Store(true)
	testenv.Contains(t, p.run(3, "run s"), "recrawl repair s")

	requests := site.requests.Load()
	testenv.Contains(t, p.run(3, "repair s"), `-maker = ".maker"`, "20 of 30 as before, 10 changed, 0 empty", "stock: not found", "[templates.shop]")
	testenv.Equal(t, p.read("shared.toml"), mendedTemplate+"stock = '.stock'\n")
	p.run(3, "repair s --write")
	testenv.Contains(t, p.read("shared.toml"), `name = "h1"`, `type = "number", required = true }  # in dollars`, `label = "Made by"`)
	p.write("shared.toml", strings.Replace(p.read("shared.toml"), "stock = '.stock'\n", "", 1))
	p.run(0, "reparse s")
	testenv.Equal(t, site.requests.Load(), requests)
	testenv.Contains(t, p.rows("export s", "name", "price", "maker"), "Product 3 101 Maker 3", "Product 4 128 Maker 4")
}

func TestABrokenListAndThePagesBehindItAreMended(t *testing.T) {
	t.Parallel()
	site := &changingShop{}
	p := newProject(t, serve(t, site), mendedSpider)
	p.write("shared.toml", mendedTemplate)
	p.run(0, "run s")
	site.isRedesigned.Store(true)
	site.listsToo.Store(true)
	p.run(3, "run s")
	testenv.Contains(t, p.run(0, "repair s --write"), "follow[0]", "follow[1]", "price:", "were fetched: 8")
	testenv.Contains(t, p.run(0, "reparse s"), "30 stored")
	testenv.Contains(t, p.rows("export s", "name", "price"), "Product 30 290", "Product 29 303")
	testenv.Contains(t, p.run(0, "repair s"), "still work")
}
