package spider

import "testing"

func feedWith(entry string) string {
	return `<?xml version="1.0"?><rss><channel><item><title>first</title></item>` + entry +
		`<item><title><![CDATA[last]]></title></item></channel></rss>`
}

// flawedEntries maps an entry to its title.
var flawedEntries = map[string]string{
	`<item><title>a < b, 1<2, c <d</title></item>`:                 "a < b, 1<2, c <d",
	`<item><title>R&D &copy=1 &notes; &eacute;&lt;</title></item>`: "R&D &copy=1 &notes; é<",
	"<item><title>a\x00\x08b&#1;\vc ]]></title></item>":            "ab c ]]>",
	`<item><title>a<link>b</link></item>`:                          "a",
	`<item><title>a</title>`:                                       "a",
	`<item><title>a</b></channel></title></item>`:                  "a",
	`<item><title><![CDATA[a</title></item>`:                       "a",
	`<item><title>a <!-- b <? c</title></item>`:                    "a <!-- b <? c",
	`<item><link href=/a?b=1 rel="x"y="z"><title>a</title></item>`: "a",
	`<item><link href="a/><title>a</title></item>`:                 "a",
}

func TestAFlawStaysInItsEntry(t *testing.T) {
	for entry, title := range flawedEntries {
		t.Run(entry, func(t *testing.T) {
			page := pageOf("text/xml", feedWith(entry))
			wantTexts(t, page, page.CSS("rss > channel > item > title"), "first", title, "last")
		})
	}
}

func TestJunkAroundAFeedIsSkipped(t *testing.T) {
	for _, junk := range []string{"\n\uFEFF", "Notice: x", "<br />\n<b>Warning</b>: headers<br>"} {
		page := pageOf("text/html", junk+feedWith("")+junk)
		wantTexts(t, page, page.XPath("/rss/channel/item/title"), "first", "last")
	}
}

func TestACutFeedFails(t *testing.T) {
	feed := feedWith("")
	for length := len(`<?xml version="1.0"?><r`); length < len(feed); length++ {
		page := pageOf("text/xml", feed[:length])
		page.CSS("item")
		if page.Err() == nil {
			t.Errorf("%s passed for whole", feed[:length])
		}
	}
}

func FuzzXML(f *testing.F) {
	for entry := range flawedEntries {
		f.Add(feedWith(entry))
	}
	f.Fuzz(func(t *testing.T, source string) {
		tree, _ := parseXML([]byte(source))
		for n := range tree.Descendants() {
			if n.NextSibling == nil && n.Parent.LastChild != n {
				t.Fatalf("%q gave a broken tree", source)
			}
		}
	})
}
