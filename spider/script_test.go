package spider

import (
	"encoding/json"
	"strings"
	"testing"
)

// wrappedPrices each have 19.90 at the path price.
var wrappedPrices = []string{
	`{related: {"price": 5}, "price": 19.90}`,
	`<!-- seo -->{"price": 19.90}<!-- /seo -->`,
	`<!--{"price": 19.90}-->`,
	"<!--\nvar a = {price: 19.90};\n//-->",
	"//<![CDATA[\n{\"price\": 19.90}\n//]]>",
	`/*<![CDATA[*/ {"price": 19.90} /*]]>*/`,
	`<![CDATA[{"price": 19.90}]]>`,
	"// it's data\n{'price': 19.90, /* } */ };",
	"{\"a\": \"x\ny\t\x01\", \"price\": 19.90},",
	"var a = {b: 'x\ny', price: 19.90}",
	`window.__STATE__ = {a: undefined, b: !0, c: /'/, d() {}, e, price: 19.90}; start()`,
	`/**/ cb && cb({"price": 19.90});`,
	`const a = JSON.parse("{\"price\":19.90}")`,
	`a = JSON.parse('\x7b\u0022price\x22:19.90}')`,
	`{"a": 1} {"price": 19.90}, {"price": 19.90}`,
	`(function () { list = list || []; list.push({price: 1, price: 19.90}) })()`,
	`x = {...base, price: 19.90}`,
	`{"price": 19.90}; var next = {`,
}

func scriptOf(text string) Node { return htmlPage("<script>" + text + "</script>").CSS("script")[0] }

func TestDataIsReadInItsWrappings(t *testing.T) {
	for _, text := range wrappedPrices {
		if got := scriptOf(text).JSON("price").Text(); got != "19.90" {
			t.Errorf("%s: got %q", text, got)
		}
	}
	page := pageOf("text/javascript", `cb({"price": 19.90})`)
	wantTexts(t, page, page.JSON("price"), "19.90")
}

func TestJavaScriptValuesBecomeJSON(t *testing.T) {
	for value, want := range map[string]string{
		`[12345678901234567890, .50, 5., -1e3, +2, 0xff, 1_000, 7n]`: `[12345678901234567890,0.50,5,-1e3,2,255,1000,7]`,
		`[!0, !1, void 0, undefined, , null, f()]`:                   `[true,false,null,null,null,null,null]`,
		`['it\'s "\x41\u{42}\103\ud83d\ude00\/\n"', ` + "`t`]":       `["it's \"ABC😀/\n\"","t"]`,
		`{1: 2, 'a b': 3, "c": 4, if: 5, "007": 6, "1.0": 7, "": 8}`: `{"1":2,"a b":3,"c":4,"if":5,"007":6,"1.0":7,"":8}`,
	} {
		if got := scriptOf("x = {v: " + value + "}").JSON("[v]").Text(); got != want {
			t.Errorf("%s: got %s", value, got)
		}
	}
}

func TestWhatAScriptDoesNotSettleIsNoMatch(t *testing.T) {
	selector, _ := CompileJSON("a.price")
	for text, want := range map[string]string{
		`x = {a: {price: 5}}; y = {a: {price: 6}}`: "different values",
		`{"a": {"price": 5}}{"a": {"price": 6}}`:   "different values",
		`x = {a: {price: 5 * 2}}`:                  "expression",
		`x = {a: {price: "5" + unit}}`:             "expression",
		`x = {a: load()}`:                          "expression",
		`x = {a: {price: 5, ...sale}}`:             "expression",
		`{"a": {"price": 5}, "b": "cut`:            "as if it were cut off",
		`{"a": {"price": 5" wide"}}`:               "neither JSON nor JavaScript",
		`{"a": {"price": 1,299}}`:                  "neither JSON nor JavaScript",
	} {
		if err := selector.Doubt(scriptOf(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzScript(f *testing.F) {
	for _, text := range wrappedPrices {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, literal := range readScript(text).literals {
			if !json.Valid([]byte(literal)) {
				t.Fatalf("%q gave %q", text, literal)
			}
		}
	})
}
