package discover

import (
	"regexp"
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/command/learn"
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

var gtin = regexp.MustCompile(`^[\d-]{8,17}$`)

func (p *page) names() (facts []fact) {
	if p.heading != nil {
		facts = append(facts, fact{text: p.text(p.heading), element: p.heading})
	}
	return slices.Concat(facts, p.stated("name", "headline", "title"), p.tagged("ArticleTitle", "og:title"))
}

func (p *page) images() []fact {
	return slices.Concat(p.tagged("og:image"), p.stated("image", "image.url", "image.contentUrl"), p.marked("image"))
}

var buyText = regexp.MustCompile(`(?i)add to (cart|bag|basket)|buy now|in den warenkorb|au panier|al carr|в корзину|购物车|購物車|立即购买|カートに`)

// isProduct reports whether the page is about one thing that is for sale.
func (p *page) isProduct() bool {
	if p.entity != nil && entityKinds[0].MatchString(p.entity.kind) {
		return true
	}
	if len(p.statedPrices()) > 0 || strings.HasPrefix(p.meta("og:type"), "product") {
		return true
	}
	shown := p.shownPrices()
	if len(shown) == 0 || len(p.content) == 0 {
		return false
	}
	return isWithin(shown[0].element, 3, priceName) || buyText.MatchString(p.text(p.content[0]))
}

// skuLabels are what shops call their own number for a product, the surest first.
var skuLabels = []string{
	"SKU", "SKU #", "ASIN", "Item #", "Item No", "Item No.", "Item number", "Item code", "Item ID", "Product code", "Product number", "Product #",
	"Product ID", "Article number", "Article no.", "Art. no.", "Stock code", "Stock no.", "Catalogue number", "Cat. No.", "Order code",
	"商品编号", "商品編號", "商品编码", "货号", "貨號", "产品编号", "商品番号", "商品コード", "品番", "상품코드", "상품번호",
	"Artikelnummer", "Artikel-Nr.", "Artikelnr.", "Art.-Nr.", "Art.Nr.", "Bestellnummer", "Best.-Nr.", "Varenummer", "Varenr.", "Productcode",
	"Référence", "Réf.", "Code produit", "Referencia", "Referência", "Código", "Cód.", "Codice", "Codice articolo", "Cod.",
	"Артикул", "Код товара", "Код товару", "Код", "Kod produktu", "Kód produktu", "Kód", "Cikkszám", "Cod produs", "Ürün Kodu", "Κωδικός",
	"Reference", "Ref.", "Ref", "Item", "Code", "Style", "Style #", "Part number", "Part #", "Part No.", "编号",
}

var (
	// code matches an identifier: short, with a digit, and in few pieces.
	code = regexp.MustCompile(`^[\p{L}\d][\p{L}\d./#_+-]{0,40}( [A-Z\d./-]{1,12}){0,3}$`)
	// codeAtEnd captures the identifier after a label.
	codeAtEnd = regexp.MustCompile(`^[^\d]{0,30}?[\s:：#]\s*([A-Za-z\d][\w./-]*\d[\w./-]*)$`)
	// codeAtStart captures an identifier that more text follows.
	codeAtStart = regexp.MustCompile(`^#?\s*([\w./-]*\d[\w./-]*)(\s|$)`)
	skuName     = regexp.MustCompile(`(?i)sku|(product|item|article|art|prod)[-_]*(code|number|num|no|nr|ref)|reference|articul|artikul`)
	skuInScript = `"(?:sku|skuId|productSku|itemNumber|articleNumber|productCode)"\s*:\s*"?([\w./-]*\d[\w./-]*)`
)

// codes keeps the facts that are identifiers, and cuts the identifier out of those that hold one.
func codes(facts []fact) (kept []fact) {
	for _, own := range facts {
		after := codeAtEnd.FindStringSubmatch(own.text)
		before := codeAtStart.FindStringSubmatch(own.text)
		hasDigit := strings.ContainsAny(own.text, "0123456789")
		isStated := own.field.CSS != ""
		switch {
		case len(own.text) < 2:
		case after != nil && (!isStated || strings.ContainsAny(own.text, ":：#")):
			kept = append(kept, fact{text: after[1]})
		case code.MatchString(own.text) && (hasDigit || (isStated && !strings.EqualFold(own.text, "null") && own.text != "N/A")):
			kept = append(kept, own)
		case before != nil && len(before[1]) > 3:
			kept = append(kept, fact{text: before[1]})
		}
	}
	return kept
}

// skus asks each source in turn, since the later ones are slower and less sure.
func (p *page) skus() []fact {
	for _, source := range []func() []fact{
		func() []fact { return slices.Concat(p.stated("sku"), p.marked("sku")) },
		func() []fact { return p.labelled(skuLabels) },
		func() []fact {
			return p.stated("offers.sku", "offers.offers.sku", "hasVariant.sku", "productID", "productGroupID")
		},
		func() []fact {
			return slices.Concat(p.marked("productID"), p.tagged("product:retailer_item_id", "product:sku", "og:sku"))
		},
		p.namedSKUs,
		func() []fact {
			return slices.Concat(p.stated("mpn"), p.marked("mpn"), p.labelled([]string{"Model", "Model No.", "型号", "Модель"}))
		},
		func() []fact {
			return p.readAll(learn.Field{CSS: "[data-sku]::attr(data-sku)"}, learn.Field{Re: skuInScript})
		},
		func() []fact {
			return p.readAll(learn.Field{CSS: "[data-product-sku]::attr(data-product-sku)"}, learn.Field{CSS: "input[name='sku']::attr(value)"})
		},
	} {
		if facts := codes(source()); len(facts) > 0 {
			return facts
		}
	}
	return nil
}

func (p *page) readAll(fields ...learn.Field) (facts []fact) {
	for _, field := range fields {
		facts = append(facts, fact{text: p.read(field), field: field})
	}
	return facts
}

// namedSKUs returns the short elements whose class or id speaks of a product's number.
func (p *page) namedSKUs() (facts []fact) {
	for _, element := range p.content {
		if length := p.length[element]; length > 0 && length < 50 && skuName.MatchString(namesOf(element)) && !isWithin(element, 12, otherItems) {
			facts = append(facts, fact{text: p.text(element), element: element})
		}
	}
	return facts
}
