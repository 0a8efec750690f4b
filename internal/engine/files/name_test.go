package files

import (
	"net/http"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAFileIsNamedAsByABrowser(t *testing.T) {
	for _, c := range []struct{ disposition, url, want string }{
		{"", "http://a.example/f/%E5%85%AC%E5%91%8A.pdf?v=1", "公告.pdf"},
		{"", "http://a.example/%B9%AB%B8%E6.pdf", "公告.pdf"},
		{"", "http://a.example/get.jsp?id=7", "get.pdf"},
		{"", "http://a.example/", "download.pdf"},
		{"attachment;filename=\xb9\xab\xb8\xe6 1.doc", "", "公告 1.doc"},
		{`attachment; filename="%E5%85%AC%E5%91%8A.doc"`, "", "公告.doc"},
		{`attachment; filename="x.doc"; filename*=GBK''%B9%AB%B8%E6.doc`, "", "公告.doc"},
		{`attachment; filename="=?UTF-8?B?5YWs5ZGKLmRvYw==?="`, "", "公告.doc"},
		{`attachment; filename="100%.doc"`, "", "100%.doc"},
		{`attachment; filename="../../x.doc"`, "", "x.doc"},
	} {
		testenv.Equal(t, Name(http.Header{"Content-Disposition": {c.disposition}, "Content-Type": {"application/pdf"}}, c.url), c.want)
	}
}
