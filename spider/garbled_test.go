package spider

import "testing"

func TestOnlyUnreadableBytesGarbleAText(t *testing.T) {
	for source, want := range map[string]bool{
		"<p>a\uFFFDb\uFFFD\uFFFDc":                            false,
		"<meta charset=gbk><p>a&#xFFFD;b&#xFFFD;c":            false,
		"<meta charset=utf-8><!--\xff--><p>a\uFFFDb\uFFFDc d": false,
		"<meta charset=utf-8><p>cut\xe4\xb8...":               false,
		"<meta charset=utf-8><p>caf\xe9 noir":                 true,
		"<meta charset=gbk><p>网易新闻中心</p>":                     true,
		"<meta charset=gbk><p>新闻网</p>":                        true,
	} {
		page := htmlPage(source)
		if text := page.CSS("p").Text(); page.Garbled(text) != want {
			t.Errorf("%q gave %q, want garbled to be %v", source, text, want)
		}
	}
}
