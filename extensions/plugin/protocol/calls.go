package protocol

import (
	"net/http"
	"time"

	"github.com/recrawl/recrawl/extensions"
	"github.com/recrawl/recrawl/spider"
)

// NewOrigin converts an origin.
func NewOrigin(o extensions.Origin) *Origin {
	return &Origin{
		Spider: o.Spider, Batch: int64(o.Batch), Url: validUTF8(o.URL), Page: validUTF8(o.Page),
		Fields: string(o.Fields), State: validUTF8(o.State),
	}
}

// Native undoes NewOrigin.
func (o *Origin) Native() extensions.Origin {
	return extensions.Origin{
		Spider: o.GetSpider(), Batch: int(o.GetBatch()), URL: o.GetUrl(), Page: o.GetPage(), Fields: spider.Fields(o.GetFields()),
		State: o.GetState(),
	}
}

// NewItem converts an item.
func NewItem(i spider.Item) *Item {
	return &Item{
		Fields: validUTF8(string(i.Fields)), Source: validUTF8(i.Source), Key: i.Key, Ignore: i.Ignore,
		Drop: validUTF8(i.Drop), Page: i.Page, Place: i.Place, Position: int64(i.Position),
	}
}

// Native undoes NewItem.
func (i *Item) Native() spider.Item {
	return spider.Item{
		Fields: spider.Fields(i.Fields), Source: i.Source, Key: i.Key, Ignore: i.Ignore,
		Drop: i.Drop, Page: i.Page, Place: i.Place, Position: int(i.Position),
	}
}

// NewTask converts a task.
func NewTask(t spider.Task) *Task {
	out := &Task{
		Url: validUTF8(t.URL), Method: t.Method, Body: []byte(t.Body), Headers: t.Header,
		Page: t.Page, Fields: validUTF8(string(t.Fields)), Priority: int64(t.Priority),
		State: validUTF8(t.State), Stamp: validUTF8(t.Stamp), FreshFor: int64(t.FreshFor), Listing: t.Listing,
		Render: t.Render, WaitFor: t.WaitFor, Identity: validUTF8(t.Identity), Referer: validUTF8(t.Referer),
		Row: t.Row, Invalid: validUTF8(t.Invalid), Incidental: t.Incidental, Untrusted: t.Untrusted,
	}
	if t.Partial != nil {
		out.Partial = NewItem(*t.Partial)
	}
	return out
}

// Native undoes NewTask.
func (t *Task) Native() spider.Task {
	out := spider.Task{
		URL: t.Url, Method: t.Method, Body: string(t.Body), Header: t.Headers, Page: t.Page, Fields: spider.Fields(t.Fields),
		Priority: int(t.Priority), State: t.State, Stamp: t.Stamp, FreshFor: time.Duration(t.FreshFor), Listing: t.Listing,
		Render: t.Render, WaitFor: t.WaitFor, Row: t.Row, Invalid: t.Invalid, Incidental: t.Incidental, Untrusted: t.Untrusted,
		Identity: t.Identity, Referer: t.Referer,
	}
	if t.Partial != nil {
		out.Partial = new(t.Partial.Native())
	}
	return out
}

// ResultReply converts what a spider made of a page.
func ResultReply(r spider.Result) *Reply {
	return &Reply{
		Items: Map(r.Items, NewItem), Tasks: Map(r.Tasks, NewTask), Transient: r.Transient,
		Notes: Map(r.Notes, func(n spider.Note) *Note {
			return &Note{Field: n.Field, Problem: validUTF8(n.Problem), Detail: validUTF8(n.Detail)}
		}),
	}
}

// Result undoes ResultReply.
func (r *Reply) Result() spider.Result {
	return spider.Result{
		Items: Map(r.Items, (*Item).Native), Tasks: Map(r.Tasks, (*Task).Native), Transient: r.Transient,
		Notes: Map(r.Notes, func(n *Note) spider.Note { return spider.Note{Field: n.Field, Problem: n.Problem, Detail: n.Detail} }),
	}
}

// NewRequest converts a request.
func NewRequest(r *extensions.Request) *Request {
	return &Request{
		Method: r.Method, Url: validUTF8(r.URL), Headers: newHeaders(r.Header), Body: r.Body,
		Attempt: int32(r.Attempt), Proxy: r.Proxy, Skip: validUTF8(r.Skip),
	}
}

// Native undoes NewRequest.
func (r *Request) Native() extensions.Request {
	return extensions.Request{
		Method: r.Method, URL: r.Url, Header: nativeHeaders(r.Headers), Body: r.Body,
		Attempt: int(r.Attempt), Proxy: r.Proxy, Skip: r.Skip,
	}
}

// NewPage converts a response. With withText it also decodes the body, for an SDK that cannot.
func NewPage(r *spider.Response, withText bool) *Page {
	page := &Page{
		Task: NewTask(r.Task), Url: r.URL, Status: int32(r.Status), Headers: newHeaders(r.Header), Body: r.Body, Encoding: r.Encoding,
	}
	if !withText {
		return page
	}
	// A page that is not text is an error only if the plugin reads it as text, so a copy is decoded.
	decoded := page.Native()
	text := decoded.Text()
	if err := decoded.Err(); err != nil {
		page.TextError = err.Error()
	} else if text != string(r.Body) {
		page.Text = text
	}
	return page
}

// Native undoes NewPage.
func (p *Page) Native() *spider.Response {
	return &spider.Response{
		Task: p.Task.Native(), URL: p.Url, Status: int(p.Status), Header: nativeHeaders(p.Headers), Body: p.Body, Encoding: p.Encoding,
	}
}

// NewFailure converts a task that failed for good.
func NewFailure(t spider.Task, cause string) *Failure {
	return &Failure{Task: NewTask(t), Error: validUTF8(cause)}
}

// NewRuling converts a ruling.
func NewRuling(r extensions.Ruling) *Ruling {
	return &Ruling{
		Accept: r.Accept, Retry: validUTF8(r.Retry), Skip: validUTF8(r.Skip), SetProxyAside: r.SetProxyAside, SetAccountAside: r.SetAccountAside,
	}
}

// Native undoes NewRuling.
func (r *Ruling) Native() extensions.Ruling {
	return extensions.Ruling{
		Accept: r.GetAccept(), Retry: r.GetRetry(), Skip: r.GetSkip(),
		SetProxyAside: r.GetSetProxyAside(), SetAccountAside: r.GetSetAccountAside(),
	}
}

// NewFailedAttempt converts a request that got no answer.
func NewFailedAttempt(request *extensions.Request, cause error) *Attempt {
	return &Attempt{Request: NewRequest(request), Error: validUTF8(cause.Error())}
}

func newHeaders(header http.Header) (headers []*Header) {
	for name, values := range header {
		for _, value := range values {
			headers = append(headers, &Header{Name: validUTF8(name), Value: []byte(value)})
		}
	}
	return headers
}

func nativeHeaders(headers []*Header) http.Header {
	header := make(http.Header, len(headers))
	for _, h := range headers {
		header.Add(h.Name, string(h.Value))
	}
	return header
}
