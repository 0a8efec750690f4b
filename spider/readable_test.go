package spider

import (
	"net/http"
	"testing"
)

func TestReadableTextKeepsLinesAndJoinsInlineMarkup(t *testing.T) {
	for markup, want := range map[string]string{
		"<p>第<b>3</b>批\n <span>图书</span></p><p>&nbsp;</p><p>　　A <i>b</i><br>c</p>":                        "第3批 图书\nA b\nc",
		"<table><tr><th>名称<th>数量<tr><td><p>钢</p><p>笔</p><td><td>2</table>x":                               "名称\t数量\n钢 笔\t\t2\nx",
		"<ul><li>a<li>b</ul><script>x</script><p hidden>y<p style='display: none'>z</p><pre>1\n  2</pre>": "a\nb\n1\n  2",
		"<table><tr><td><p>a<p>b</table>": "a\nb",
	} {
		page := &Response{Header: http.Header{}, Body: []byte("<div>" + markup + "</div>")}
		if got := page.CSS("div")[0].ReadableText(); got != want {
			t.Errorf("%s: got %q, want %q", markup, got, want)
		}
	}
	page := &Response{Header: http.Header{}, Body: []byte(`{"body":"<p>a</p><p>b</p>"}`)}
	if got := page.JSON("body")[0].ReadableText(); got != "a\nb" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyAFileIsReplaced(t *testing.T) {
	fields := NewFields("a", []RawJSON{File(`x"}`)}, "b", `{"$file":"y"}`, "c", RawJSON(`{"$file":1}`))
	got := ReplaceFiles(fields, func(url string) Fields { return NewFields("url", url) })
	if want := Fields(`{"a":[{"url":"x\"}"}],"b":"{\"$file\":\"y\"}","c":{"$file":1}}`); got != want {
		t.Errorf("got %s", got)
	}
}
