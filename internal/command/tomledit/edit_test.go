package tomledit

import "testing"

func TestEditsKeepTheLayout(t *testing.T) {
	price := Path{"p", "fields", "price"}
	css := price.with("css")
	for _, c := range []struct {
		before string
		edit   Edit
		after  string
	}{
		{"[p.fields]\nprice   = '.a#b' # note\nname = \"h1\"\n", Set(price, `".c"`), "[p.fields]\nprice   = \".c\" # note\nname = \"h1\"\n"},
		{"\uFEFF[p.fields]\r\nname = 'h1' # note\r\n\r\n[q]\r\n", Set(price, `1`), "\uFEFF[p.fields]\r\nname = 'h1' # note\r\nprice = 1\r\n\r\n[q]\r\n"},
		{"[p]\nfields.name = 'h1'\nkey = 1", Set(price, `1`), "[p]\nfields.name = 'h1'\nfields.price = 1\nkey = 1"},
		{"p = { fields = { name = 'a}' } }", Set(price, `1`), "p = { fields = { name = 'a}', price = 1 } }"},
		{"p = { fields = {} }", Set(price, `1`), "p = { fields = { price = 1 } }"},
		{"[s]\nx = [\n 1, # ]\n 2,\n] # end\n\n# next\n[t]\n", Set(Path{"s", "pages", "p", "价格"}, `1`), "[s]\nx = [\n 1, # ]\n 2,\n] # end\n\n[s.pages.p]\n\"价格\" = 1\n\n# next\n[t]\n"},
		{"f = [\n  'a', # one\n  { css = \"\"\"b\"\"\"\" },\n]", Set(Path{"f", 1, "css"}, `"c"`), "f = [\n  'a', # one\n  { css = \"c\" },\n]"},
		{"[[f]]\ncss = 'a'\n[[f]]\ncss = 'b'\n", Set(Path{"f", 1, "css"}, `"c"`), "[[f]]\ncss = 'a'\n[[f]]\ncss = \"c\"\n"},
		{"p.fields.price = { css = 'a', required = true }", Replace(css, Pair{"label", `"P"`}, Pair{"re", `'x'`}), "p.fields.price = { label = \"P\", re = 'x', required = true }"},
		{"[p.fields]\n  price.css = 'a' # note\n", Replace(css, Pair{"label", `"P"`}, Pair{"re", `'x'`}), "[p.fields]\n  price.label = \"P\" # note\n  price.re = 'x'\n"},
		{"p.fields.price = { re = 'x', css = 'a' }", Replace(css), "p.fields.price = { re = 'x' }"},
		{"p.fields.price = { css = 'a', re = 'x' }", Replace(css), "p.fields.price = { re = 'x' }"},
		{"[p.fields.price]\ncss = 'a'\nre = 'x'\n", Replace(css), "[p.fields.price]\nre = 'x'\n"},
		{"[p.fields.price]\ncss = 'a' # why\nre = 'x'\n", Replace(css), "[p.fields.price]\n# why\nre = 'x'\n"},
	} {
		got, err := Apply(c.before, c.edit)
		if err != nil || got != c.after {
			t.Errorf("%q became %q (%v), not %q", c.before, got, err, c.after)
		}
	}
}

func TestAnEditThatWouldBreakTheFileFails(t *testing.T) {
	if got, err := Apply("p = 1", Set(Path{"p", "x"}, "2")); err == nil {
		t.Errorf("got %q", got)
	}
}
