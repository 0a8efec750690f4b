package spider_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/crawltest"
	"github.com/recrawl/recrawl/internal/testenv"
	"github.com/recrawl/recrawl/spider"
)

// Each page is submitted by its button #go. TO stands for the URL that receives it.
var formCases = []struct{ page, want string }{
	{`<form action="TO?old=1#f"><input name=a value=" x&+ "><button name=s value=1></button><button id=go name=l value=2></button></form>`, "GET a=+x%26%2B+&l=2"},
	{`<input form=f name=a value=1><form id=f action=TO><input form=no name=b><input name=c></form><input form=f id=go type=submit name=d>`, "GET a=1&c=&d=Submit"},
	{`<table><form action=TO><tr><td><input name=a value=1><input id=go type=submit></td></tr></form><tr><td><input name=b></table>`, "GET a=1"},
	{`<div><form action=TO><input name=a></div><form><input name=b><button id=go></button></form><input name=c>`, "GET a=&b="},
	{`<form action=TO><fieldset disabled><legend><input name=a></legend><legend><input name=b></legend><input name=c></fieldset>` +
		`<template><input name=e></template><input type=button name=f><button type=reset name=g></button><button id=go type=odd name=h></button>`, "GET a=&h="},
	{`<form action=TO><input type=image id=go name=i value=v><input type=image name=j>`, "GET i.x=0&i.y=0"},
	{`<form action=/no method=post enctype=text/plain><input name=a value="1 2"><button id=go formaction=TO></button>`, "POST text/plain a=1 2\r\n"},
	{`<form action=TO method=put><input type=checkbox name=a><input type=checkbox name=b checked><input type=checkbox name=c value="" checked>` +
		`<input type=radio name=r value=1 checked><input type=radio name=r value=2 checked><button id=go></button>`, "GET b=on&c=&r=2"},
	{`<form action=TO><select name=a><option disabled>1<option> x  y </select><select name=b multiple><option selected>1<option>2<option selected>3</select>` +
		`<select name=c size=2><option>1</select><select name=d><option selected>1<option selected>2</select><select name=e></select>` +
		`<select name=f><optgroup disabled><option selected>1</optgroup><option>2</select><button id=go></button>`, "GET a=x+y&b=1&b=3&d=2"},
	{"<form action=TO method=post><textarea name=t dirname=d>\n a\nb </textarea><p dir=rtl><input name=a dirname=e value='1\n2'><input type=hidden name=h value='1\n2'>" +
		"<input type=hidden name=_charset_><input type=file name=f><button id=go></button>",
		"POST application/x-www-form-urlencoded t=+a%0D%0Ab+&d=ltr&a=12&e=rtl&h=1%0D%0A2&_charset_=UTF-8&f="},
	{`<form action=TO><input type=number name=n value=1,5><input type=range name=r max=5><input type=color name=c><input type=date name=d value=2027-02-30>` +
		`<input type=email name=e value=" a@b "><input type=datetime-local name=l value="2027-01-02 03:04:00"><input type=week name=w value=2027-W05><button id=go></button>`,
		"GET n=&r=3&c=%23000000&d=&e=a%40b&l=2027-01-02T03%3A04&w=2027-W05"},
	{`<form action=TO accept-charset="none shift_jis"><input name=a value="&#x65e5;&#x1F600;"><input type=hidden name=_charset_><button id=go></button>`,
		"GET a=%93%FA%26%23128512%3B&_charset_=Shift_JIS"},
	{`<meta charset=gbk><form action=TO><input name=a value="&#x4e66;"><input type=hidden name=_charset_><button id=go></button>`, "GET a=%CA%E9&_charset_=GBK"},
	{`<meta charset=gb18030><form action=TO><input name=a value="&#x1F600;"><input type=hidden name=_charset_><button id=go></button>`,
		"GET a=%949%FC6&_charset_=gb18030"},
	{`<meta charset=gbk><form action=TO method=post enctype=multipart/form-data><textarea name="&#x4e66;">&#x4e66;&#13;&#x1F600;&euro;</textarea><button id=go></button>`,
		"POST multipart/form-data; boundary=B --B\r\nContent-Disposition: form-data; name=\"\xca\xe9\"\r\n\r\n\xca\xe9\r\n&#128512;\x80\r\n--B--\r\n"},
	{`<form action=TO id=f><input type=radio name=r value=1 checked><select name=s size=2px><option>1</select><button id=go></button></form>` +
		`<input type=radio name=r value=2 checked><form><input type=radio name=r value=3 checked></form>`, "GET r=1"},
	{`<form action=TO ><input name='a"' value=1><input type=file name=f><button id=go formmethod=POST formenctype=multipart/form-data></button>`,
		"POST multipart/form-data; boundary=B --B\r\nContent-Disposition: form-data; name=\"a%22\"\r\n\r\n1\r\n--B\r\nContent-Disposition: form-data; " +
			"name=\"f\"; filename=\"\"\r\nContent-Type: application/octet-stream\r\n\r\n\r\n--B--\r\n"},
}

var formBoundary = regexp.MustCompile(`----\w+`)

func describeSubmission(method, url, contentType, body string) string {
	if method == http.MethodGet {
		_, query, _ := strings.Cut(url, "?")
		return "GET " + query
	}
	return formBoundary.ReplaceAllString(method+" "+contentType+" "+body, "B")
}

func formPage(source string) *spider.Response {
	return &spider.Response{URL: "http://shop.example/", Body: []byte(source + "<meta charset=utf-8>")}
}

func TestFormsAreSubmittedAsTheStandardSays(t *testing.T) {
	for _, test := range formCases {
		page := formPage(test.page)
		button := page.CSS("#go")[0]
		task, err := page.Forms().Of(button).Submit(spider.Submission{Button: button})
		testenv.Check(t, err)
		testenv.Contains(t, task.URL, "http://shop.example/TO")
		testenv.Equal(t, describeSubmission(task.Method, task.URL, task.Header["Content-Type"], task.Body), test.want)
	}
}

func TestChromiumSubmitsTheSame(t *testing.T) {
	site := crawltest.NewSite(t, nil)
	frames := ""
	for i, test := range formCases {
		page := strings.ReplaceAll(test.page, "TO", fmt.Sprint("/to/", i))
		site.Set(fmt.Sprint("/form/", i), page+"<meta charset=utf-8><script>onload = () => { go.form.noValidate = true; go.click() }</script>")
		frames += fmt.Sprintf("<iframe src=/form/%d></iframe>", i)
	}
	site.Set("/", frames)
	browser := exec.Command(testenv.Chromium(t), "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir="+t.TempDir(), "--virtual-time-budget=5000", "--dump-dom", site.URL)
	testenv.Check(t, browser.Run())
	sent := map[string]string{}
	for _, hit := range site.Hits() {
		path, _, _ := strings.Cut(hit.URI, "?")
		sent[path] = describeSubmission(hit.Method, hit.URI, hit.Header.Get("Content-Type"), hit.Body)
	}
	for i, test := range formCases {
		if got := sent[fmt.Sprint("/to/", i)]; got != test.want {
			t.Errorf("Chromium sent %q, not %q", got, test.want)
		}
	}
}

func TestValuesReplaceControlsAndNameTheButton(t *testing.T) {
	page := formPage(`<form><input name=q value=old><datalist><input name=no></datalist><input type=checkbox name=c><input type=submit name=search value=S>` +
		`<button name=do value=a></button><button name=do value=b formaction=/b></button><input type=image name=i><input name=z></form>`)
	for want, values := range map[string][]spider.FormValue{
		"/?q=old&search=S&z=":           nil,
		"/?q=1&q=2&c=on&search=S&z=&n=": {{Name: "n", Value: ""}, {Name: "c", Value: "on"}, {Name: "q", Value: "1"}, {Name: "q", Value: "2"}},
		"/b?q=old&do=b&z=":              {{Name: "do", Value: "b"}},
		"/?q=old&i.x=7&i.y=0&z=":        {{Name: "i.x", Value: "7"}},
	} {
		task, err := page.Forms()[0].Submit(spider.Submission{Values: values})
		testenv.Check(t, err)
		testenv.Equal(t, task.URL, "http://shop.example"+want)
	}
}

func FuzzForms(f *testing.F) {
	for _, test := range formCases {
		f.Add(test.page)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, form := range formPage(source).Forms() {
			task, err := form.Submit(spider.Submission{})
			if err == nil && strings.ContainsAny(task.URL+task.Header["Content-Type"], "\r\n") {
				t.Errorf("a line break in %+v", task)
			}
		}
	})
}
