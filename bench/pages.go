package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A product is the five fields that every crawler must get from a page.
type product struct {
	SKU   string `json:"sku"`
	Name  string `json:"name"`
	Price string `json:"price"`
	Brand string `json:"brand"`
	Stock string `json:"stock"`
}

// changes reports whether a page differs in the second week: a tenth do.
func changes(id int) bool { return id%10 == 3 }

func productAt(id, week int) product {
	if !changes(id) {
		week = 1
	}
	return product{
		SKU: fmt.Sprintf("P%08d", id), Name: fmt.Sprintf("不锈钢保温杯 model %d", id), Price: fmt.Sprintf("¥%d.%02d", 10+id%990+week, id%100),
		Brand: fmt.Sprintf("Brand %d", id%97), Stock: fmt.Sprintf("%d in stock", id%50),
	}
}

var words = strings.Fields(`steel cotton compact travel kitchen outdoor classic premium light durable handle cover
	warranty delivery colour pattern season quality size weight design modern simple useful 正品 包邮 新款 家用 便携 耐用 推荐 好评`)

// productPage is a shop's page of about size bytes: a head, a menu, the product,
// reviews, related products and a footer.
func productPage(id, week, size int, charset string) string {
	random := rand.New(rand.NewPCG(uint64(id), 1))
	p := productAt(id, week)
	text := func(count int) string {
		picked := make([]string, count)
		for i := range picked {
			picked[i] = words[random.IntN(len(words))]
		}
		return strings.Join(picked, " ")
	}
	var page strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&page, format+"\n", args...) }
	add(`<!doctype html><html lang="zh"><head><meta charset="%s"><title>%s</title>`, charset, p.Name)
	add(`<meta name="description" content="%s"><link rel="stylesheet" href="/static/site.css">`, text(20))
	add(`<script>window.settings = {"id": %d, "keywords": "%s"};</script></head><body><header><ul class="menu">`, id, text(120))
	for i := range 40 {
		add(`<li class="menu-item"><a href="/category/%d">%s</a></li>`, i, text(2))
	}
	add(`</ul></header><main><article class="product" data-sku="%s"><h1>%s</h1><a class="brand" href="/brand">%s</a>`, p.SKU, p.Name, p.Brand)
	add(`<div class="description"><p>%s</p><p>%s</p></div><table class="specs">`, text(90), text(90))
	for range 12 {
		add(`<tr><th>%s</th><td>%s</td></tr>`, text(1), text(3))
	}
	add(`</table><p class="price">%s</p><span class="stock">%s</span></article><section class="more">`, p.Price, p.Stock)
	const footerSize = 1300 // about what follows the last review
	for page.Len() < size-footerSize {
		other := random.IntN(1_000_000)
		add(`<div class="review"><b class="stars s%d">%s</b><p>%s</p></div>`, other%5, text(2), text(30))
		add(`<div class="card"><a href="/p/%d"><img src="/img/%d.jpg" alt="%s"><span class="title">%s</span></a><em>¥%d</em></div>`,
			other, other, text(2), text(5), other%900)
	}
	add(`</section></main><footer>`)
	for i := range 20 {
		add(`<a href="/help/%d">%s</a>`, i, text(3))
	}
	add(`</footer></body></html>`)
	return page.String()
}
