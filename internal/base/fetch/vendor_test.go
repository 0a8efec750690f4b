package fetch

import (
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestAVendorsAnswerIsReadInEachForm(t *testing.T) {
	for body, want := range map[string][]string{
		"10.0.0.1:80\r\n\r\nsocks5://10.0.0.2:81\r\n10.0.0.3:82:me:p#w":                        {"http://10.0.0.1:80", "socks5://10.0.0.2:81", "http://me:p%23w@10.0.0.3:82"},
		`{"data":["10.0.0.1:80"]}`:                                                             {"http://10.0.0.1:80"},
		`{"data":[{"IP":"10.0.0.1","Port":80,"user":"a","pass":"b"},{"proxy":"10.0.0.2:81"}]}`: {"http://a:b@10.0.0.1:80", "http://10.0.0.2:81"},
		`{"code":121,"msg":"余额不足"}`:                                                            nil,
		"ERROR: too often":                                                                     nil,
	} {
		var got []string
		for _, p := range (&Vendor{Each: "data"}).parse(body) {
			got = append(got, p.address)
		}
		testenv.Equal(t, got, want)
	}
}
