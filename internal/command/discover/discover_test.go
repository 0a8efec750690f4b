package discover

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/recrawl/recrawl/internal/command/config"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// planOf returns the config for a site whose pages a function makes, and what init says of it.
func planOf(t *testing.T, path string, site func(path string) string) string {
	t.Helper()
	found, err := plan("http://site.example"+path, func(url string) (*spider.Response, error) {
		body := site(strings.TrimPrefix(url, "http://site.example"))
		if body == "" {
			return nil, errors.New("HTTP 404")
		}
		return &spider.Response{URL: url, Status: 200, Header: http.Header{}, Body: []byte(body)}, nil
	})
	testenv.Check(t, err)
	text := "[spiders.s]\n" + found.TOML("s")
	_, err = config.Parse("config.toml", []byte(text))
	testenv.Check(t, err)
	return text + strings.Join(strings.Fields(strings.Join(found.Lines(), " ")), " ")
}

func only(page string) func(string) string {
	return func(path string) string { return map[string]string{"/": page}[path] }
}

func repeat(count int, format string) (text string) {
	for i := range count {
		text += strings.ReplaceAll(format, "N", fmt.Sprint(i+1))
	}
	return text
}

func TestAProductIsReadFromWhateverItHas(t *testing.T) {
	related := `<div class=related>` + repeat(6, `<div class=card><a href=/p/N>Another fine kettle N</a><b class=price>$N.50</b></div>`) + `</div>`
	for name, page := range map[string]string{
		"JSON-LD": `<script type=application/ld+json>{"@graph":[{"@type":"Organization","name":"Shop"},` +
			`{"@type":"Product","name":"Kettle","sku":"K-77","offers":[{"price":"1299.00"}]}]}</script><h1>Kettle</h1>` + related,
		"microdata": `<h1>Kettle</h1><meta itemprop=sku content=K-77><span itemprop=price content=1299.00>1.299 €</span>` + related,
		"layout": `<header>Free shipping over $50</header><h1>Kettle</h1><p>Item No.: K-77<p><s class=price>$1,499.00</s> <b class=price>$1,299.00</b>` +
			`<button>Add to cart</button>` + related,
		"Chinese": `<title>Kettle</title><div class=name>Kettle</div><p class=p-price>￥1299.00<ul><li>商品编号：K-77<li>产地：浙江</ul>`,
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Contains(t, planOf(t, "/", only(page)), `key = ["sku"]`, `name "Kettle" sku "K-77" price "1299.00"`)
		})
	}
}

func TestAListOfNoticesLeadsToTheirText(t *testing.T) {
	said := planOf(t, "/", func(path string) string {
		if path == "/" {
			return `<div class=top>` + repeat(9, `<a href=/c/N>栏目N</a>`) + `</div><ul class=news>` +
				repeat(5, `<li><a href=/n/N.html>关于第N批教学设备采购项目的公开招标公告</a><span>2027-01-0N</span>`) + `</ul><a href=/index_2.html>下一页</a>`
		}
		page := `<title>第N批招标公告_某市政府</title><div class=tit>第N批招标公告</div><div class=info>发布时间：2027-01-0N 来源：第N局</div>` +
			`<table><tr><td>项目编号<td>ZB-N<tr><td>预算金额<td>N万元</table><div id=zoom>` + strings.Repeat("<p>现对第N批设备进行公开招标，欢迎合格的供应商参加投标。", 4) + `</div>`
		return strings.ReplaceAll(page, "N", path[3:4])
	})
	testenv.Contains(t, said, `key = ["url"]`, `{ css = "a[href*='/n/']", page = "article" }`, `a:contains('下一页')`, `title = ".tit"`,
		`date = { label = "发布时间", type = "time" }`, `body = { css = "#zoom", type = "text" }`, `"项目编号" = { label = "项目编号" }`)
}

func TestRowsAreItemsWhereNoPageIsBehindThem(t *testing.T) {
	table := `<table class=rates><tr><th>Code<th>Buy rate` + repeat(5, `<tr><td>CN<td>7.N1`) + `</table>`
	testenv.Contains(t, planOf(t, "/", only(table)), "5 rows", `code "C1" buy_rate "7.11"`, `key = ["code"]`)
	api := `{"code":0,"data":{"list":[{"id":7,"goodsName":"${HOME}","shop":{"id":1}},{"id":8,"goodsName":"b","shop":{"id":1}}]}}`
	testenv.Contains(t, planOf(t, "/api?pageNo=1", func(string) string { return api }),
		`each = { json = "data.list" }`, `paginate = { param = "pageNo" }`, `goods_name = { json = "goodsName" }`, `shop_id`, `key = ["id"]`)
}

func TestNoOtherHostIsAsked(t *testing.T) {
	var asked atomic.Int64
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) }))
	defer other.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, other.URL, http.StatusFound)
		}
	}))
	defer site.Close()
	_, err := Site(t.Context(), site.URL+"/")
	testenv.Contains(t, err, "it leads to another host")
	testenv.Equal(t, asked.Load(), 0)
}
