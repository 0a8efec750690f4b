package discover

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/command/learn"
)

var articleProperties = []property{
	{"title", "", (*page).names},
	{"date", "time", (*page).dates},
	{"author", "", func(p *page) []fact {
		facts := slices.Concat(p.stated("author.name", "author"), p.tagged("author", "Author"), p.labelled([]string{"作者", "Author"}))
		return slices.DeleteFunc(facts, func(f fact) bool { return strings.Contains(f.text, "://") })
	}},
	{"origin", "", func(p *page) []fact {
		return slices.Concat(p.tagged("ContentSource"), p.labelled([]string{"来源", "信息来源", "发布机构"}))
	}},
	{"image", "url", (*page).images},
	{"body", "text", func(p *page) []fact {
		if body := p.body(); body != nil {
			return []fact{{text: p.text(body), element: body}}
		}
		return nil
	}},
}

func (p *page) dates() []fact {
	facts := slices.Concat(
		p.stated("datePublished", "datePosted", "startDate"), p.tagged("article:published_time", "PubDate", "pubdate", "publishdate", "date"),
		p.marked("datePublished"), p.labelled([]string{"发布时间", "发布日期", "公告日期", "时间", "日期", "Published", "Posted", "Date"}),
		p.readAll(learn.Field{CSS: "time::attr(datetime)"}),
	)
	// Failing those, it is the first date after the heading.
	const near = 60
	start := p.position[p.heading]
	for _, element := range p.content[start:min(start+near, len(p.content))] {
		if p.length[element] > 120 {
			continue
		}
		if date := learn.FindTime(p.text(element)); date != "" {
			return append(facts, fact{text: date, element: element})
		}
	}
	return facts
}

// body returns the element that holds most of the page's prose, or nil if there is little.
func (p *page) body() (body *html.Node) {
	const shortest = 40
	scores := map[*html.Node]int{}
	for _, element := range p.content {
		own := 0
		for child := range element.ChildNodes() {
			if child.Type == html.TextNode && element.DataAtom != atom.A && element != p.heading {
				own += utf8.RuneCountInString(strings.TrimSpace(child.Data))
			}
		}
		// The text counts for the block around its paragraph, and a little for the next one out.
		block := element
		for block.Parent != nil && !isContainer(block) {
			block = block.Parent
		}
		scores[block] += 3 * own
		scores[block.Parent] += own
	}
	for _, element := range p.content {
		if scores[element] > max(scores[body], 3*shortest) && element.DataAtom != atom.Body {
			body = element
		}
	}
	return body
}

func isContainer(element *html.Node) bool {
	switch element.DataAtom {
	case atom.Div, atom.Article, atom.Section, atom.Main, atom.Td, atom.Body:
		return true
	default:
		return false
	}
}
