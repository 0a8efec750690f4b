package spider

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// soup is what the parser treats in special ways, and enough ordinary markup
// for many cuts to stand.
var soup = strings.Fields(`
	<div> <div> <div> </div> </div> </div> <div~class=x> <DIV~CLASS="y~x"> <div~id=z> <p> </p> <p~class=y> <li> <ul> </ul> <h1> </h1> <section> </section>
	<span~class=x> </span> <article~class="&#120;"> </article> text text more <br> </br> <img~class=y> <image> <h2>t</h2> <i~class=x>i</i> <a~href=/l>l</a>
	<div><h1>title</h1><p~class=y>y</p></div> <div>plain</div> <div>plain</div> <p>plain</p>`)

var rareSoup = strings.Fields(`
	<a~class=x~href=/a> </a> <b> </b> <table> </table> <tr> <td> <caption> <template> </template> <select> <option> </select> <svg> </svg> <foreignObject>
	<script> </script> <!-- --> <textarea> </textarea> <div~title=" "> <body~class=x> </body> <html~id=z> <frameset> <form> </form> <base~href=/other/>
	<input~type=radio~name=r~checked> <input~type=radio~name=r~checked> <object> </object> <button> <nobr> <plaintext> <title> <noscript> <head> </head>`)

var skimSelectors = []string{
	"h1", "h1::text", ".x", "#z", "p.y", "div > p", "div .x", "article.x", "div ::text", "::text", "a::attr(href)", "h1, .y", "img", "br", "p",
	"div:last-child", "p:only-child", "div:has(h2) > h1", "div:contains(more) p", "h1 + p", "li:nth-child(2)", "div:not(.x) > h1", "b > *", "tr",
	".x::html", "body.x h1", "div:empty", `[class="y"]`, `p:not([class~="x"]).y`, "section h1::text", "i.x", "h2",
	".X", "#Z", "h1:has(+ p)", "p:has(~ div)", "div:has(> h1)", ":is(h1, .y)", "option:checked", ":checked", "template::html",
}

func TestSkimmerGivesTheAnswersOfTheWholePage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	skimmed := 0
	const pages = 20_000
	for range pages {
		body := func() (text string) {
			for range random.IntN(25) {
				from := soup
				if random.IntN(12) == 0 {
					from = rareSoup
				}
				text += strings.ReplaceAll(from[random.IntN(len(from))], "~", " ")
			}
			return text
		}
		start := body()
		source := strings.Repeat(" ", minSkim-len(start)) + start + "<div>" + body() + strings.Repeat(" ", minSkim/2)
		if random.IntN(2) == 0 {
			source = "<!doctype html>" + source[len("<!doctype html>"):]
		}
		outer := skimSelectors[random.IntN(len(skimSelectors))]
		inner := skimSelectors[random.IntN(len(skimSelectors))]
		all := random.IntN(2) == 0
		read := func(page *Response) (answers []string) {
			selector, _ := CompileCSS(outer)
			var matches Nodes
			if all {
				matches = selector.All(page.Root())
			} else if first, found := selector.First(page.Root()); found {
				matches = Nodes{first}
			}
			for _, match := range matches {
				link, _ := page.Resolve("x")
				answers = append(answers, match.HTML(), link, fmt.Sprint(match.CSS(inner).Texts()))
			}
			return answers
		}

		want := read(htmlPage(source))
		var got []string
		page := htmlPage(source)
		new(Skimmer).Read(page, func() {
			got = read(page)
			if page.cut != nil && !page.cut.tooShort {
				skimmed++
			}
		})
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%q then %q (all: %v) on %s:\n%s", outer, inner, all, strings.TrimSpace(source), diff)
		}
	}
	if skimmed < pages/10 {
		t.Fatalf("only %d of %d pages were cut, which proves little", skimmed, pages)
	}
}

func TestSkimmerLearnsHowFarToGo(t *testing.T) {
	filler := strings.Repeat("<div>filler</div>", 1000)
	source := filler + "<h1>title</h1>" + strings.Repeat(filler, 4)
	var skimmer Skimmer
	var reads, cuts int
	for range 200 {
		page := htmlPage(source)
		var title string
		skimmer.Read(page, func() {
			title = page.CSS("h1").Text()
			reads++
			if page.cut != nil && !page.cut.tooShort {
				cuts++
			}
		})
		if title != "title" {
			t.Fatalf("got %q", title)
		}
	}
	if cuts < 180 || reads > 220 {
		t.Fatalf("200 pages took %d reads, and %d were cut", reads, cuts)
	}
}
