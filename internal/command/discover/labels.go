package discover

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/command/learn"
	"github.com/recrawl/recrawl/spider"
)

// mostFields keeps a rule readable, however long a page's table of details is.
const mostFields = 20

var wordBreak = lazyregexp.New(`(\p{Ll})(\p{Lu})`)

// plainName gives "net_weight" for "Net weight" and for "netWeight".
func plainName(label string) string {
	label = strings.ToLower(wordBreak.ReplaceAllString(label, "$1 $2"))
	return strings.Join(strings.FieldsFunc(label, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "_")
}

// addLabelled adds a field for each label of the pages' tables of details that most of them have.
func (r *Rule) addLabelled(pages []*page) {
	var labels []string
	for _, p := range pages {
		for _, label := range p.labels() {
			if !slices.Contains(labels, label) {
				labels = append(labels, label)
			}
		}
	}
	for _, label := range labels[:min(len(labels), 2*mostFields)] {
		if len(r.Fields) >= mostFields {
			return
		}
		if field := withValues(plainName(label), learn.Field{Label: label}, scopesOf(pages)); 2*len(field.Values) > len(pages) {
			r.add(field)
		}
	}
}

// labels lists those of the page's tables and lists that are mostly labels with short values.
func (p *page) labels() (labels []string) {
	const (
		longestLabel = 30
		longestValue = 200
	)
	for _, element := range p.content {
		node := p.Node.At(element)
		mayHavePairs := element.DataAtom == atom.Table || element.DataAtom == atom.Dl || element.DataAtom == atom.Ul
		if !mayHavePairs || isWithin(element, 12, otherItems) || len(node.CSS(":scope table, :scope ul ul")) > 0 {
			continue
		}
		var own []string
		for label, value := range node.Pairs().All() {
			isName := utf8.RuneCountInString(label) <= longestLabel && strings.IndexFunc(label, unicode.IsLetter) == 0 && !priced.MatchString(label)
			if isName && !spider.Blank(value) && utf8.RuneCountInString(value.Str) <= longestValue {
				own = append(own, label)
			}
		}
		if len(own) >= 2 && 2*len(own) > len(node.CSS("tr, dt, li")) {
			labels = append(labels, own...)
		}
	}
	return labels
}

// coveredKeys are those of schema.org that the properties read under plainer names, or that say nothing of an item.
var coveredKeys = lazyregexp.New(`^(@.*|url|name|headline|image|description|sku|productID|gtin\d*|mpn|brand|offers|aggregateRating|` +
	`reviews?|author|publisher|date(Published|Modified|Created)|articleBody|mainEntityOfPage|thumbnailUrl|isPartOf|inLanguage|title)$`)

// addStated adds the other plain values of the first page's JSON-LD, such as a job's employer.
func (r *Rule) addStated(pages []*page) {
	first := pages[0]
	if first.entity == nil {
		return
	}
	for key := range spider.Fields(first.entity.value.Raw).All() {
		facts := first.stated(gjson.Escape(key), gjson.Escape(key)+".name", gjson.Escape(key)+".address.addressLocality")
		if len(facts) > 0 && !coveredKeys.MatchString(key) && len(r.Fields) < mostFields && plainName(key) != "" {
			r.add(withValues(plainName(key), facts[0].field, scopesOf(pages)))
		}
	}
}
