package discover

import (
	"cmp"
	"math"
	"slices"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/command/learn"
)

func (p *page) prices() []fact {
	inScript := p.readAll(learn.Field{Re: `"price"\s*:\s*"?(\d+\.\d+)`})
	return slices.Concat(p.statedPrices(), p.shownPrices(), inScript)
}

// statedPrices returns those that the page gives for machines.
func (p *page) statedPrices() []fact {
	return slices.Concat(
		p.stated("offers.price", "offers.priceSpecification.price", "offers.lowPrice", "offers.offers.price", "hasVariant.offers.price"),
		p.tagged("product:sale_price:amount"), p.marked("price"), p.marked("lowPrice"),
		p.tagged("product:price:amount", "og:price:amount", "og:product:price:amount"),
	)
}

const currencies = `\p{Sc}|[A-Z]{0,2}\$|EUR|USD|GBP|CHF|SEK|NOK|DKK|PLN|CZK|HUF|RON|AED|SAR|INR|MYR|RMB|TL|RM|Rs\.?|Rp\.?|R|kr\.?|zł|Kč|` +
	`Ft|lei|руб\.?|р\.|грн\.?|лв\.?|元|円|원|đ|,-`

var (
	// amount matches a text that is one amount, and priced one that has a currency too.
	amount = lazyregexp.New(`^\D{0,14}\d[\d.,' \x{a0}\x{202f}]*(€\d\d)?\D{0,14}$`)
	priced = lazyregexp.New(`(^|[^\p{L}]|\p{Han})(` + currencies + `)[\s\x{a0}]*\d|\d[\s\x{a0}]*(` + currencies + `)($|[^\p{L}]|\p{Han})`)

	priceName   = lazyregexp.New(`(?i)price|preis|prix|precio|prezzo|preco|prijs|cena|pris|fiyat|jiage`)
	currentName = lazyregexp.New(`(?i)sale|special|current|final|now|our|offer|actual|new|main|buy`)
	// otherAmount matches the names and words of amounts that are not the price.
	otherAmount = lazyregexp.New(`(?i)ship|deliver|versand|livraison|sav(e|ing)|discount|coupon|month|instal|financ|per-?unit|` +
		`basket|subtotal|\bover\b|\boff\b|\bwas\b|rrp|msrp|%|运费|满|省|券|原价|市场价`)
)

// shownPrices returns the amounts that a reader could take for the price, the likeliest first.
func (p *page) shownPrices() (facts []fact) {
	const longest = 40
	scores := map[*html.Node]float64{}
	for _, element := range p.content {
		if length := p.length[element]; length == 0 || length > longest {
			continue
		}
		text := p.text(element)
		isNamed := isWithin(element, 3, priceName)
		if !amount.MatchString(text) || (!isNamed && !priced.MatchString(text)) {
			continue
		}
		scores[element] = p.priceScore(element, text)
		if scores[element] > 0 {
			facts = append(facts, fact{text: text, element: element})
		}
	}
	slices.SortStableFunc(facts, func(a, b fact) int { return cmp.Compare(scores[b.element], scores[a.element]) })
	return facts
}

func (p *page) priceScore(element *html.Node, text string) float64 {
	score := 4.0
	for _, sign := range []struct {
		holds  bool
		weight float64
	}{
		{priceName.MatchString(namesOf(element)), 0.5},
		{isWithin(element, 3, priceName), 2},
		{priced.MatchString(text), 2},
		{isWithin(element, 2, currentName), 0.5},
		{p.IsStruck(element), -6},
		{otherAmount.MatchString(text) || isWithin(element, 3, otherAmount), -3},
		{isWithin(element, 12, otherItems), -4},
		{isInLink(element), -2},
	} {
		if sign.holds {
			score += sign.weight
		}
	}
	if p.heading == nil {
		return score - float64(p.position[element])/float64(len(p.content))
	}
	// The price mostly comes soon after the heading.
	distance := float64(p.position[element] - p.position[p.heading])
	if distance < 0 {
		distance *= -4
	}
	return score - math.Log1p(distance/15)
}

func isInLink(element *html.Node) bool {
	for n := range element.Ancestors() {
		if n.DataAtom == atom.A {
			return true
		}
	}
	return false
}
