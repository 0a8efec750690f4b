package spider

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// plainTags are nested properly, so that much of a page can be dropped.
var plainTags = strings.Fields(`div div div~class=x DIV~CLASS="y~x" div~id=z p p~class=y li ul h1 h2 section span span~class=x
	article~class="&#120;" i~class=x a~href=/l b form button select option optgroup dl dd dt noscript template svg g x-y pre object font label`)

// soup is what the parser treats in special ways.
var soup = strings.Fields(`
	text text Price:~5 ~ ~ &#32; < <br> </br> <img~class=y> <image> <hr> <input> <meta~class=x> <link> <h2>t</h2> <th>Price</th><td>7</td>
	<div> </div> <p> </p> <li> </li> <dd> <dt> </dd> </ul> <h1> </h1> </h2> <span> </span> <a~class=x~href=/a> </a> <b> </b> <i> </i> </x-y>
	<table> </table> <tr> </tr> <td> </td> <th> <tbody> </tbody> <thead> <caption> </caption> <colgroup> </colgroup> <col>
	<template> </template> <select> </select> <option> <optgroup> <svg> </svg> <svg/> <path/> <g~id=z/> <g> <foreignObject> <desc> <math> <![CDATA[>]]>
	<script> </script> <script>"<h1>"</script> <style~class=x>a</style> <!-- --> --!> <!--> <!--<h1>--> <?x> </> <textarea> </textarea> <iframe></iframe>
	<div~title=" "> <p~=~class~=~'x'/> <body~class=x> <body> </body> </html> <html~id=z> <frameset> <form> </form> <base~href=/other/>
	<input~type=radio~name=r~checked> <object> </object> <button> </button> <nobr> <plaintext> <title> </title> <title>t</title> <noscript> </noscript>
	<head> </head> <ruby> <rt> <a~xlink:href=/l>`)

var skimSelectors = []string{
	"h1", "h1::text", ".x", "#z", "p.y", "div > p", "div .x", "article.x", "div ::text", "::text", "a::attr(href)", "h1, .y", "img", "br", "p",
	"div:last-child", "p:only-child", "div:has(h2) > h1", "div:contains(text) p", "h1 + p", "li:nth-child(2)", "div:not(.x) > h1", "b > *", "tr",
	".x::html", "body.x h1", "div:empty", `[class="y"]`, `p:not([class~="x"]).y`, "section h1::text", "i.x", "h2", "td", "tbody", "tr > *",
	".X", "#Z", "h1:has(+ p)", "p:has(~ div)", "div:has(> h1)", ":is(h1, .y)", "option:checked", ":checked", "template::html", "title", "head > *",
	"meta", "style", "script", "form", "svg", "g", "noscript", "option", "[href]", ".x span", "#z li ~ li", "h2 ~ * b", "p:not(.x + p)", "ul > :nth-of-type(odd)",
	"//h1", "//h2/text()", "//div[@class='x']//span", "//*[@id='z']/..", "//p[1]", "//li[last()]", "//a/@href", "//*[@href]", "//@class", ".//p[.='text']",
	"//th/following-sibling::td[1]", "//span[contains(@class,'x')][2]", "//h1/ancestor::div[1]/p", "//p[has-class('y')]", "./*[2]", "..", "./text()",
	"//div[h2]", "//h2[../p]", "(//h1)[1]", "string(.)", "count(//p)", "//h2/preceding-sibling::*", "//b[not(@id)]/node()", "label=Price",
}

func compileAny(t testing.TB, source string) Selector {
	compile := CompileCSS
	if label, isLabel := strings.CutPrefix(source, "label="); isLabel {
		compile = CompileLabel
		source = label
	} else if strings.Contains(source, "/") || source == ".." || source == "string(.)" {
		compile = CompileXPath
	}
	selector, err := compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return selector
}

// writeSoup writes proper markup, in which one token in flawEvery is any of the soup.
func writeSoup(page *strings.Builder, random *rand.Rand, depth, flawEvery int) {
	for range random.IntN(2 + depth) {
		tag := plainTags[random.IntN(len(plainTags))]
		name, _, _ := strings.Cut(tag, "~")
		switch {
		case random.IntN(flawEvery) == 0:
			page.WriteString(soup[random.IntN(len(soup))])
		case depth == 0 || random.IntN(5) == 0:
			page.WriteString("text")
		case random.IntN(10) == 0:
			for _, part := range []string{"<table>", "<tr>", "<td>", "</td>", "</tr>", "</table>"} {
				page.WriteString(part)
				if part == "<td>" || random.IntN(8) == 0 {
					writeSoup(page, random, depth-1, flawEvery)
				}
			}
		default:
			page.WriteString("<" + tag + ">")
			writeSoup(page, random, depth-1, flawEvery)
			page.WriteString("</" + name + ">")
		}
	}
}

func soupPage(random *rand.Rand) string {
	var page strings.Builder
	page.WriteString([]string{"", "<!doctype html>", "<!doctype html><html><head>"}[random.IntN(3)])
	flawEvery := []int{1, 2, 4, 10}[random.IntN(4)]
	writeSoup(&page, random, 2, 1)
	for range 3 {
		writeSoup(&page, random, 3, flawEvery)
	}
	return strings.ReplaceAll(page.String(), "~", " ")
}

func TestSkimmerGivesTheAnswersOfTheWholePage(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	pages := 3000
	if os.Getenv("RECRAWL_LONG_TESTS") != "" {
		pages = 15_000
	}
	selectors := map[string]Selector{}
	for _, source := range skimSelectors {
		selectors[source] = compileAny(t, source)
	}
	skimmed := 0
	for range pages {
		source := soupPage(random)
		outer := skimSelectors[random.IntN(len(skimSelectors))]
		inner := skimSelectors[random.IntN(len(skimSelectors))]
		read := func(page *Response) (answers []string) {
			for _, match := range selectors[outer].All(page.Root()) {
				link, _ := page.Resolve("x")
				answers = append(answers, match.HTML(), match.Text(), link, fmt.Sprint(selectors[inner].All(match).Texts()))
			}
			return answers
		}
		whole := htmlPage(source)
		want := read(whole)
		var skimmer Skimmer
		// The first readings teach it what to keep.
		for range 3 {
			var got []string
			page := htmlPage(source)
			skimmer.Read(page, func() {
				got = read(page)
				if page.skim != nil && !page.skim.isShort && len(got) > 0 {
					skimmed++
				}
			})
			if whole.Err() == nil && !cmp.Equal(want, got) {
				t.Fatalf("%q then %q on %s:\n%s", outer, inner, source, cmp.Diff(want, got))
			}
		}
	}
	if skimmed < pages/10 {
		t.Fatalf("only %d readings of %d pages were skimmed, which proves little", skimmed, pages)
	}
}

func TestSkimmerLearnsWhatToKeep(t *testing.T) {
	filler := strings.Repeat("<div><p>filler</div>", 3) + strings.Repeat("<div><a href=/>filler</a></div>", 100)
	source := filler + "<h1>title</h1><table><tr><th>Price<td>5</table><main><dl class=specs><dt>Size<dd>XL</dl></main>" + filler
	size := compileAny(t, ".specs").Then(compileAny(t, "label=Size"))
	var skimmer Skimmer
	reads := 0
	for range 20 {
		page := htmlPage(source)
		var got string
		skimmer.Read(page, func() {
			got = page.CSS("h1").Text() + page.XPath("//th[.='Price']/following-sibling::td").Text() + size.All(page.Root()).Text()
			reads++
		})
		if got != "title5XL" {
			t.Fatalf("got %q", got)
		}
	}
	if reads > 23 {
		t.Fatalf("20 pages took %d reads", reads)
	}
}

func TestSelectorsTakeLinearStepsOnALongTable(t *testing.T) {
	const rows = 20_000
	source := "<table>" + strings.Repeat("<tr><td>a<td>b", rows)
	for selector, want := range map[string]int{
		"//tr[position()>1]": rows - 1, "//tr[last()]": 1, "//tr/following-sibling::tr[1]": rows - 1, "//tr/td": 2 * rows,
		"(//td)[last()]": 1, "count(//td)": 1, "//tr/following-sibling::tr": rows - 1,
		"tr:nth-child(2n)": rows / 2, "tr:nth-last-of-type(-n+3)": 3,
	} {
		page := htmlPage(source)
		if got := len(compileAny(t, selector).All(page.Root())); got != want || page.steps > 20*rows {
			t.Errorf("%s gave %d matches in %d steps", selector, got, page.steps)
		}
	}
}

func TestASelectorThatWouldHangFailsItsPage(t *testing.T) {
	for _, selector := range []string{"//tr[count(//tr[count(//tr) = 1]) = 1]", "th ~ tr ~ tr ~ tr"} {
		page := htmlPage("<table>" + strings.Repeat("<tr><td>a", 1000))
		page.steps = maxSteps - 100_000
		compileAny(t, selector).All(page.Root())
		if err := page.Err(); err == nil || !strings.Contains(err.Error(), "too many steps") {
			t.Errorf("%s: %v", selector, err)
		}
	}
}

func BenchmarkSelectorsOnALongTable(b *testing.B) {
	page := htmlPage("<table>" + strings.Repeat("<tr><td>a<td>b", 20_000))
	for _, source := range []string{"//tr[position()>1]", "//tr[last()]", "//tr/following-sibling::tr[1]", "//tr/td", "tr:nth-child(2n)"} {
		selector := compileAny(b, source)
		b.Run(source, func(b *testing.B) {
			for b.Loop() {
				page.forgetTree()
				selector.All(page.Root())
			}
		})
	}
}
