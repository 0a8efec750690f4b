package learn

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

func scopeOf(body string) *Scope {
	return PageScope(&spider.Response{URL: "http://shop.example/p/1", Status: 200, Header: http.Header{}, Body: []byte(body)})
}

func lines(rule Rule) (all []string) {
	if rule.Each != nil {
		all = append(all, "each = "+rule.Each.TOML())
	}
	for _, field := range rule.Fields {
		all = append(all, field.Name+" = "+field.TOML())
	}
	for _, name := range rule.Missing {
		all = append(all, name+" is missing")
	}
	return all
}

func TestARuleIsWhatAnEngineerWouldWrite(t *testing.T) {
	for name, c := range map[string]struct {
		page  string
		items []spider.Fields
		want  []string
	}{
		"names and types": {
			`<title>Kettle - Shop</title><div class="css-1x9f3k"><h1>Kettle</h1><span class="css-8f3ka1 price">¥1,299.00</span></div>`,
			[]spider.Fields{`{"name":"Kettle","price":"1299"}`},
			[]string{`name = "h1"`, `price = { css = ".price", type = "number" }`},
		},
		"a label": {
			`<h1>公告</h1><table><tr><td>项目编号：<td>ZB-2026-17<tr><td>采购人：<td>某市教育局</table>`,
			[]spider.Fields{`{"buyer":"某市教育局"}`},
			[]string{`buyer = { label = "采购人" }`},
		},
		"rows": {
			`<ul class=menu><li><a href=/>Home</a><li><a href=/a>About</a></ul><ul>` +
				`<li class=book><a href=/1>Maps</a> <b class=price>9.50</b><li class=book><a href=/2>Tea</a> <b class=price>12.00</b><li class=book><a href=/3>Clocks</a> <b class=price>7.25</b></ul>`,
			[]spider.Fields{`{"name":"Tea","price":"12.00"}`},
			[]string{`each = ".book"`, `name = "a"`, `price = { css = ".price", type = "number" }`},
		},
		"rows of JSON": {
			`{"code":0,"data":{"list":[{"id":7,"title":"Maps"},{"id":8,"title":"Tea"}]}}`,
			[]spider.Fields{`{"id":"8","name":"Tea"}`},
			[]string{`each = { json = "data.list" }`, `id = { json = "id" }`, `name = { json = "title" }`},
		},
		"JSON in a page": {
			`<h1>Kettle</h1><script type="application/ld+json">{"@type":"Product","sku":"K-77"}</script>`,
			[]spider.Fields{`{"sku":"K-77"}`},
			[]string{`sku = { css = "script[type='application/ld+json']", json = "sku" }`},
		},
		"a value that is not there": {`<h1>Kettle</h1>`, []spider.Fields{`{"name":"Kettle","sku":"K-77"}`}, []string{`name = "h1"`, "sku is missing"}},
	} {
		t.Run(name, func(t *testing.T) {
			lesson := Lesson{Zone: time.UTC, Examples: []Example{{Scope: scopeOf(c.page), Items: c.items}}}
			testenv.Equal(t, lines(lesson.Learn()), c.want)
		})
	}
}

func TestOtherPagesRuleOutAPosition(t *testing.T) {
	page := func(extraRows int, weight string) *Scope {
		extra := strings.Repeat("<p><b>Colour</b> <i>red</i></p>", extraRows)
		return scopeOf(fmt.Sprintf("<h1>Kettle</h1>%s<p><b>Weight</b> <i>%s</i></p>", extra, weight))
	}
	lesson := Lesson{Zone: time.UTC, Examples: []Example{{Scope: page(0, "2 kg"), Items: []spider.Fields{`{"weight":"2 kg"}`}}}}
	lesson.Others = []*Scope{page(1, "3 kg"), page(2, "5 kg")}
	testenv.Equal(t, lesson.Learn().Fields[0].Values, []string{"3 kg", "5 kg"})
}
