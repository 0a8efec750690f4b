package spider

import (
	"strings"
	"testing"
)

func TestDecoding(t *testing.T) {
	padding := "<!--" + strings.Repeat("x", 2048) + "-->"
	for name, test := range map[string]struct{ contentType, override, body, want string }{
		"meta":                     {"text/html", "", "<meta charset=gbk><p>\xca\xe9", "书"},
		"late meta":                {"text/html", "", padding + "<meta charset=gbk><p>\xca\xe9", "书"},
		"http-equiv":               {"", "", `<meta content="text/html; charset=GB2312" http-equiv=Content-Type><p>` + "\xca\xe9", "书"},
		"gb2312 means gb18030":     {"text/html; charset=gb2312", "", "<p>\xe9\x46\x94\x39\xfc\x36", "镕😀"},
		"header over meta":         {`text/html; charset="gbk"`, "", "<meta charset=utf-8><p>\xca\xe9", "书"},
		"unknown label is ignored": {"text/html; charset=none", "", "<meta charset=big5><p>\xae\xd1", "書"},
		"override over header":     {"text/html; charset=utf-8", "gbk", "<p>\xca\xe9", "书"},
		"UTF-8 that says so":       {"application/json", "gbk", "<p>书", "书"},
		"mark over all":            {"text/html; charset=gbk", "gbk", "\xef\xbb\xbf<p>书", "书"},
		"UTF-16 mark":              {"", "", "\xff\xfe<\x00p\x00>\x00\x66\x4e", "书"},
		"meta cannot be UTF-16":    {"", "", "<meta charset=utf-16><p>书", "书"},
		"late UTF-8":               {"text/html", "", padding + "<p>书", "书"},
		"meta in a script":         {"", "", `<script>"<meta charset=gbk>"</script><p>书`, "书"},
		"latin1 is windows-1252":   {"text/html; charset=iso-8859-1", "", "<p>\x80", "€"},
		"XML declaration":          {"text/xml", "", `<?xml version="1.0" encoding="GBK"?><p>` + "\xca\xe9</p>", "书"},
		"a stray byte":             {"text/html; charset=utf-8", "", "<p>书\xff", "书\uFFFD"},
	} {
		t.Run(name, func(t *testing.T) {
			page := pageOf(test.contentType, test.body)
			page.Encoding = test.override
			wantTexts(t, page, page.CSS("p"), test.want)
			if strings.HasPrefix(page.Text(), "\uFEFF") {
				t.Error("the byte order mark is left")
			}
		})
	}
}

func TestUnlabelledBytesAreNeverGuessed(t *testing.T) {
	page := htmlPage("<p>\xca\xe9")
	if texts := page.CSS("p").Texts(); len(texts) > 0 || page.Err() == nil || !strings.Contains(page.Err().Error(), "encoding") {
		t.Fatalf("got %q, %v", texts, page.Err())
	}
}
