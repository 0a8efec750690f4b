package spider_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/recrawl/recrawl/batch/chromium"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

const trickyPage = `<html lang=EN-gb><link rel=StyleSheet href=a.css><body>
<template><p class=price>{{price}}<a href=/hidden>x</a></p></template>
<div id=Main><p class=price>5</p><div><p class=Price> </p><p></p></div><p lang=fr><!-- c --></p><h2>t</h2><a href=/a target=_BLANK>a</a></div>
<svg viewBox="0 0 1 1"><clipPath/><linearGradient/><use xlink:href="#a"/><a href=/b type=A /><foreignObject><p>f</p></foreignObject></svg>
<form method=post><input type=TEXT name=Q required><input type=CheckBox checked><button disabled>b</button>
<fieldset disabled><legend><input></legend><textarea></textarea><fieldset></fieldset><select><option>s</select></fieldset>
<select><option disabled>a<option>b<optgroup disabled><option>c</select><select><option selected>a<option selected>b</select>
<select disabled><optgroup><option>a</select></form>
<input type=radio name=r checked><input type=radio name=R checked><input type=radio checked><input type=radio checked>
<form id=f><input type=radio name=r checked><input type=radio name=r checked><input type=radio name=s checked></form>
<input type=RADIO name=r checked><input type=radio name=s form=f checked><select size=" 2x"><option>a</select>
<select multiple><option selected>a<option selected>b</select><datalist><option selected>a<option>b</datalist>
<ul><li class="a  b" title=" ">1<li data-x="">2<li class="md:w-1/2">3</ul><table><tr><td>1<td>2</table><noscript><img src=a.PNG></noscript>`

// browserSelectors are CSS, or XPath if they start with a parenthesis.
var browserSelectors = strings.Split(`*|p|a|template|template p|template:empty|.price|.PRICE|#main|clipPath|clippath|linearGradient|`+
	`foreignObject > p|[viewBox]|[viewbox]|[href]|use[href]|[method=POST]|[type=text]|[type=a]|[name=q]|[name=q i]|[rel~=stylesheet]|`+
	`[target=_blank]|[src$=".png"]|[src$=".png" i]|[class^=""]|[class*=""]|[class~=""]|[title*=" "]|[data-x=""]|.md\:w-1\/2|p:empty|`+
	`div:empty|:root|:scope > body|:link|:any-link|:checked|:enabled|:disabled|input:required|:lang(en)|p:lang(fr)|div > p|div p|`+
	`p + h2|p ~ a|* > html|li:first-child|li:last-child|td:nth-child(2n)|li:nth-last-child(-n+2)|p:only-of-type|a:only-child|`+
	`p:nth-of-type(2)|p:not(.price, :empty)|a:not(div a)|:is(h1, h2, li)|:where(ul, ol) > li|div:has(> h2)|p:has(+ h2)|p:has(~ a)|`+
	`div:has(div p)|li:not(:has(a))|table > tbody > tr|noscript img|meta[property^="og:"]|script[type="application/LD+json"]|`+
	`(//div/p)[2]|(//div/p)[last()]|(//div/a)[position() < 4]|(//h2/preceding::p)[1]|(//li/ancestor::*)[2]|(//template/node())`, "|")

// positionsScript gives, for each selector, where its matches are among all
// elements. A DOMParser runs no scripts and loads nothing.
const positionsScript = `((source, selectors) => {
	const page = new DOMParser().parseFromString(source, "text/html")
	const positions = new Map([...page.querySelectorAll("*")].map((element, i) => [element, i]))
	const xpath = path => {
		const found = page.evaluate(path, page, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE)
		return Array.from({length: found.snapshotLength}, (_, i) => found.snapshotItem(i))
	}
	return selectors.map(s => (s[0] == "(" ? xpath(s) : [...page.querySelectorAll(s)]).map(element => positions.get(element)))
})(%s, %s)`

func newTab(t *testing.T) context.Context {
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), chromium.Options(testenv.Chromium(t))...)
	t.Cleanup(stopAllocator)
	tab, stopBrowser := chromedp.NewContext(allocator)
	t.Cleanup(stopBrowser)
	return tab
}

// differences describes each selector that matches other elements than in Chromium.
func differences(tab context.Context, t *testing.T, source string) (found []string) {
	script := fmt.Sprintf(positionsScript, spider.AppendJSON(nil, source), spider.AppendJSON(nil, browserSelectors))
	want, err := chromedp.Run(tab, chromedp.Evaluate[[][]int](script))
	testenv.Check(t, err)
	page := &spider.Response{Body: []byte(source), Encoding: "utf-8"}
	positions := map[spider.Node]int{}
	for i, element := range page.CSS("*") {
		positions[element] = i
	}
	for i, selector := range browserSelectors {
		find := page.CSS
		if selector[0] == '(' {
			find = page.XPath
		}
		var got []int
		for _, element := range find(selector) {
			got = append(got, positions[element])
		}
		if !slices.Equal(got, want[i]) {
			found = append(found, fmt.Sprintf("%s\tgot %v, want %v", selector, got, want[i]))
		}
	}
	testenv.Check(t, page.Err())
	return found
}

func TestSelectorsMatchAsInChromium(t *testing.T) {
	tab := newTab(t)
	for _, doctype := range []string{
		"", "<!doctype html>", `<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN">`,
		`<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Strict//EN" "http://www.w3.org/TR/xhtml1/DTD/xhtml1-strict.dtd">`,
	} {
		for _, difference := range differences(tab, t, doctype+trickyPage) {
			t.Errorf("with doctype %.25q: %s", doctype, difference)
		}
	}
}
