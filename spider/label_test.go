package spider_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func labelledPage(markup string) spider.Node {
	return (&spider.Response{URL: "http://shop.example/", Header: http.Header{}, Body: []byte("<body>" + markup)}).CSS("body")[0]
}

func TestLabel(t *testing.T) {
	for _, c := range []struct{ markup, label, want string }{
		{`<table><tr><th>Price<td>5 €`, "Price", "5 €"},
		{`<table><tr><td><b>Price :</b><td>5<td>Size<td>M`, "price:", "5"},
		{`<table><tr><td>Price<td>：<td>5`, "Price", "5"},
		{`<table><tr><td>Price<td>&nbsp;<td>5`, "Price", "5"},
		{`<table><tr><td>Price<td><td>Size<td>M`, "Price", ""},
		{`<table><thead><tr><th>Size<th>Price<tbody><tr><td>M<td>5`, "Size", "M"},
		{`<dl><dt>Author<dd>Li<dd>Wang<dt>Year<dd>2027</dl>`, "Author", "Li|Wang"},
		{`<dl><dt>Author<dt>Year<dd>2027</dl>`, "Author", ""},
		{`<p>List price: 9<br>Price: 5<br>Size: M`, "Price", "5"},
		{`<p>List price: 9`, "Price", ""},
		{`<p><b>Title:</b> Star Wars: A New Hope`, "Title", "Star Wars: A New Hope"},
		{`<p>Title: <a>Star Wars: A New Hope</a>`, "Title", "Star Wars: A New Hope"},
		{`<p><b>Author</b>: Li, Wang <b>Year</b>: 2027`, "Author", "Li, Wang"},
		{`<p><span>Author: Li</span><span>Year: 2027</span>`, "Author", "Li"},
		{`<p>Author: Li | Year: 2027`, "Author", "Li"},
		{`<p>Author: Li&nbsp;&nbsp;Year: 2027`, "Year", "2027"},
		{`<p><b>Author:</b> <b>Year:</b> 2027`, "Author", ""},
		{`<p>来源：新华社 发布时间：2027-01-02 10:30 作者：张三`, "发布时间", "2027-01-02 10:30"},
		{`<p>来源： 作者：张三`, "来源", ""},
		{`<p>姓　　名：张三　　性　　别：男`, "姓名", "张三"},
		{`<p>一、<span>项目</span><span>编号</span><span>：</span><span>A-</span><span>17</span>`, "项目编号", "A-17"},
		{`<p><span>开标</span><span>时间：</span>明天`, "时间", ""},
		{`<nav><a>Price</a><a>Size</a></nav><div><div>Price</div><div><i>5</i> €</div></div>`, "Price", "5 €"},
		{`<li><span class=k>Size</span><span>M</span><span class=k>Price</span><span>5</span>`, "Size", "M"},
		{`<p>Address:<br>1 Main St<br>Phone: 7`, "Address", "1 Main St"},
		{`<p>Address:<br>Phone: 7`, "Address", ""},
		{`<ul><li><b>Address:</b><li>Open daily</ul><p>Site: http://a.example/x`, "Site", "http://a.example/x"},
		{`<div><h3>Price</h3><p>Filter by price</p></div><table><tr><th>Price<td>5`, "Price", "5"},
	} {
		selector, err := spider.CompileLabel(c.label)
		testenv.Check(t, err)
		if got := strings.Join(selector.All(labelledPage(c.markup)).Texts(), "|"); got != c.want {
			t.Errorf("%s in %s: got %q, want %q", c.label, c.markup, got, c.want)
		}
	}
}

func TestLabelGivesTheLinkInACell(t *testing.T) {
	selector, err := spider.CompileLabel("Maker")
	testenv.Check(t, err)
	match, _ := selector.First(labelledPage(`<table><tr><th>Maker<td> <a href=/m><b>Acme</b></a>`))
	testenv.Equal(t, match.Href(), "/m")
}

func TestPairs(t *testing.T) {
	for markup, want := range map[string]string{
		`<table><tr><th colspan=2>General<tr><th>Size:<td>M<tr><th>Ratio<td>16:9<tr><th>Note<td>`: `{"Size":"M","Ratio":"16:9","Note":null}`,
		`<table><tr><td>品 牌<td>华为<td>产地<td>深圳<tr><td>备注<td>注意：易碎`:                                 `{"品牌":"华为","产地":"深圳","备注":"注意：易碎"}`,
		`<table><tr><th>Size<th>Price<tr><td>M<td>5`:                                              `{"Size":"M","Price":"5"}`,
		`<table><tr><td>Size: M<td>Price: 5`:                                                      `{"Size":"M","Price":"5"}`,
		`<dl><dt>Author<dd>Li<dd>Wang<dt>Year<dd>2027</dl>`:                                       `{"Author":"Li, Wang","Year":"2027"}`,
		`<ul><li>Size: M<li><b>Price</b> 5 €<li>Open at 10:30<li>Size: L</ul>`:                    `{"Size":"M","Price":"5 €"}`,
		`<div><div>Size</div><div>M</div></div><div><div>Price</div><div>5</div></div>`:           `{"Size":"M","Price":"5"}`,
		`<p>来源：新华社 作者：张三`:                                                                         `{"来源":"新华社","作者":"张三"}`,
		`<p>Nothing to see.`:                                                                      `{}`,
	} {
		if got := labelledPage(markup).Pairs().JSON(); got != want {
			t.Errorf("%s: got %s, want %s", markup, got, want)
		}
	}
}

func FuzzLabels(f *testing.F) {
	f.Add(`<table><tr><th>a<td>b：<b>c</b></table><dl><dt>a<dd>x</dl><p>a: 1 | b: 2<br>a<br>姓　名：张`, "a")
	f.Fuzz(func(t *testing.T, markup, label string) {
		page := &spider.Response{Header: http.Header{}, Body: []byte(markup), Encoding: "utf-8"}
		for _, scope := range append(page.CSS("td, b, dt"), page.Root()) {
			if _, err := spider.ParseFields([]byte(scope.Pairs().JSON())); err != nil {
				t.Fatal(err)
			}
			if selector, err := spider.CompileLabel(label); err == nil {
				selector.All(scope)
			}
		}
	})
}
