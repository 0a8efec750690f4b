package discover

import (
	"slices"
	"strings"

	"github.com/recrawl/recrawl/internal/base/lazyregexp"
	"github.com/recrawl/recrawl/internal/command/learn"
)

// skuLabels are what shops call their own number for a product, the surest first.
var skuLabels = []string{
	"SKU", "SKU #", "ASIN", "Item #", "Item No", "Item No.", "Item number", "Item code", "Item ID", "Product code", "Product number",
	"Product #",
	"Product ID", "Article number", "Article no.", "Art. no.", "Stock code", "Stock no.", "Catalogue number", "Cat. No.", "Order code",
	"商品编号", "商品編號", "商品编码", "货号", "貨號", "产品编号", "商品番号", "商品コード", "品番", "상품코드", "상품번호",
	"Artikelnummer", "Artikel-Nr.", "Artikelnr.", "Art.-Nr.", "Art.Nr.", "Bestellnummer", "Best.-Nr.", "Varenummer", "Varenr.", "Productcode",
	"Référence", "Réf.", "Code produit", "Referencia", "Referência", "Código", "Cód.", "Codice", "Codice articolo", "Cod.",
	"Артикул", "Код товара", "Код товару", "Kod produktu", "Kód produktu", "Cikkszám", "Cod produs", "Ürün Kodu", "Stok Kodu", "Κωδικός",
	"Šifra", "Tuotenumero", "Mã sản phẩm", "מק״ט", "קוד מוצר", "رقم المنتج", "รหัสสินค้า",
}

// vagueLabels may stand with other numbers too.
var vagueLabels = []string{
	"Reference", "Ref.", "Ref", "Item", "Code", "Style", "Style #", "Part number", "Part #", "Part No.", "编号", "Код", "Kód", "Kod", "ID",
}

var (
	// code matches an identifier: short, with a digit, and in few pieces.
	code = lazyregexp.New(`^[\p{L}\d][\p{L}\d./#_+-]{0,40}( [A-Z\d./-]{1,12}){0,3}$`)
	// codeAtEnd captures the identifier after a label.
	codeAtEnd = lazyregexp.New(`^[^\d]{0,30}?[\s:：#]\s*([A-Za-z\d][\w./-]*\d[\w./-]*)$`)
	// codeAtStart captures an identifier that more text follows.
	codeAtStart = lazyregexp.New(`^#?\s*([\w./-]*\d[\w./-]*)(\s|$)`)
	money       = lazyregexp.New(`^\d{1,5}[.,]\d\d$`)
	// idInURL captures the last long number of a path, or that of a parameter that is named as an id.
	idInURL     = `(?i)(?:^.*[?&](?:p|pro|product|item|goods|sku)?_?(?:id|no)=|^\w+://[^/]+/(?:[^?]*[^\d?])?)(\d{5,})`
	skuName     = lazyregexp.New(`(?i)sku|(product|item|article|art|prod)[-_]*(code|number|num|no|nr|ref)|reference|articul|artikul`)
	skuInScript = `"(?:sku|skuId|productSku|itemNumber|articleNumber|productCode)"\s*:\s*"?([\w./-]*\d[\w./-]*)`
)

var (
	idsInURLs = []learn.Field{
		{CSS: "link[rel='canonical']::attr(href)", Re: idInURL}, {CSS: metaSelector("og:url"), Re: idInURL}, {Value: "{url}", Re: idInURL},
	}
	skusInMarkup = []learn.Field{
		{CSS: "[data-sku]::attr(data-sku)"}, {CSS: "[data-product-sku]::attr(data-product-sku)"}, {CSS: "input[name='sku']::attr(value)"},
		{Re: skuInScript}, {CSS: "input[name='product_id']::attr(value)"},
	}
)

// codes keeps the facts that are identifiers, and cuts the identifier out of those that hold one.
func codes(facts []fact) (kept []fact) {
	for _, own := range facts {
		after := codeAtEnd.FindStringSubmatch(own.text)
		before := codeAtStart.FindStringSubmatch(own.text)
		hasDigit := strings.ContainsAny(own.text, "0123456789")
		isStated := own.field.CSS != "" && own.field.Re == ""
		switch {
		case len(own.text) < 2 || (!isStated && len(own.text) < 3) || money.MatchString(own.text):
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
		p.declaredSKUs,
		func() []fact { return p.labelled(vagueLabels) },
		p.namedSKUs,
		func() []fact {
			return p.stated("offers.sku", "offers.offers.sku", "hasVariant.sku", "productID", "productGroupID")
		},
		func() []fact {
			return slices.Concat(p.marked("productID"), p.tagged("product:retailer_item_id", "product:sku", "og:sku"))
		},
		func() []fact { return p.readAll(idsInURLs...) },
		func() []fact {
			return slices.Concat(p.stated("mpn"), p.marked("mpn"), p.labelled([]string{"Model", "Model No.", "型号", "Модель"}))
		},
		func() []fact { return p.readAll(skusInMarkup...) },
	} {
		if facts := codes(source()); len(facts) > 0 {
			return facts
		}
	}
	return nil
}

// declaredSKUs prefers the number that a reader sees, since structured data often has an internal one.
// Where the two start alike, the structured one says best where it ends.
func (p *page) declaredSKUs() []fact {
	shown := codes(p.labelled(skuLabels))
	stated := codes(slices.Concat(p.stated("sku"), p.marked("sku")))
	if len(shown) > 0 && len(stated) > 0 && strings.HasPrefix(shown[0].text, stated[0].text) {
		return stated
	}
	return slices.Concat(shown, stated)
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
