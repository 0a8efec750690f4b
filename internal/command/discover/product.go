package discover

import (
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
)

var productProperties = []property{
	{"name", "", (*page).names},
	{"sku", "", (*page).skus},
	{"price", "number", (*page).prices},
	{"currency", "", func(p *page) []fact {
		stated := p.stated("offers.priceCurrency", "offers.priceSpecification.priceCurrency", "hasVariant.offers.priceCurrency")
		return slices.Concat(stated, p.marked("priceCurrency"), p.tagged("product:price:currency", "og:price:currency"))
	}},
	{"availability", "", func(p *page) []fact {
		facts := slices.Concat(p.stated("offers.availability", "offers.offers.availability", "hasVariant.offers.availability"),
			p.marked("availability"), p.tagged("product:availability", "og:availability"))
		for i, own := range facts {
			if at := strings.LastIndexByte(own.text, '/'); at >= 0 {
				facts[i].text = own.text[at+1:]
				facts[i].field.Re = `(\w+)$`
			}
		}
		return facts
	}},
	{"brand", "", func(p *page) []fact {
		return slices.Concat(p.stated("brand.name", "brand", "manufacturer.name"), p.marked("brand"), p.tagged("product:brand", "og:brand"),
			p.labelled([]string{"Brand", "Manufacturer", "品牌", "Marke", "Hersteller", "Marque", "Marca", "Бренд"}))
	}},
	{"gtin", "", func(p *page) []fact {
		facts := slices.Concat(p.stated("gtin13", "gtin", "gtin12", "gtin14", "gtin8", "isbn", "offers.gtin13"), p.marked("gtin13"),
			p.labelled([]string{"EAN", "GTIN", "UPC", "ISBN", "条形码"}))
		return slices.DeleteFunc(facts, func(f fact) bool { return !gtin.MatchString(f.text) })
	}},
	{"mpn", "", func(p *page) []fact { return codes(slices.Concat(p.stated("mpn", "offers.mpn"), p.marked("mpn"))) }},
	{"rating", "number", func(p *page) []fact {
		return slices.Concat(p.stated("aggregateRating.ratingValue"), p.marked("ratingValue"))
	}},
	{"image", "url", (*page).images},
	{"description", "", func(p *page) []fact {
		return slices.Concat(p.tagged("og:description"), p.stated("description"), p.tagged("description"))
	}},
}

var gtin = lazyregexp.New(`^[\d-]{8,17}$`)

func (p *page) names() (facts []fact) {
	if p.heading != nil {
		facts = append(facts, fact{text: p.text(p.heading), element: p.heading})
	}
	return slices.Concat(facts, p.stated("name", "headline", "title"), p.tagged("ArticleTitle", "og:title"))
}

func (p *page) images() []fact {
	return slices.Concat(p.tagged("og:image"), p.stated("image", "image.url", "image.contentUrl"), p.marked("image"))
}

var buyText = lazyregexp.New(`(?i)add to (cart|bag|basket)|buy now|in den warenkorb|au panier|al carr|в корзину|购物车|購物車|立即购买|カートに`)

// isProduct reports whether the page is about one thing that is for sale.
func (p *page) isProduct() bool {
	if p.entity != nil && entityKinds[0].MatchString(p.entity.kind) {
		return true
	}
	if len(p.statedPrices()) > 0 || strings.HasPrefix(p.meta("og:type"), "product") {
		return true
	}
	shown := p.shownPrices()
	if len(shown) == 0 {
		return len(codes(p.labelled(skuLabels))) > 0
	}
	return isWithin(shown[0].element, 3, priceName) || buyText.MatchString(p.Page.CSS("body").Text())
}
