package fetch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recrawl/recrawl/internal/base/secret"
	"github.com/recrawl/recrawl/spider"
)

const (
	maxRedirects = 20
	// maxErrorBody is how much is read of an answer that is not a success.
	maxErrorBody = 1 << 20
	// maxPooledBuffer keeps one huge page from pinning its memory.
	maxPooledBuffer = 4 << 20
)

// ErrRedirectLoop ends a request after too many redirects.
var ErrRedirectLoop = fmt.Errorf("redirect loop: more than %d redirects", maxRedirects)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A Response is one complete answer.
type Response struct {
	URL      string
	Status   int
	Header   http.Header
	Started  time.Time
	Duration time.Duration
	// Raw is the body as it was sent, until Release.
	Raw []byte
	// IsAccepted makes it a success, whatever its status.
	IsAccepted bool

	maxBody int64
	held    []*bytes.Buffer
	secrets *secret.Set
}

// Stored returns an answer that has only a body, in these content encodings, for Body to decompress.
func Stored(raw []byte, codings []string, maxBody int64) *Response {
	return &Response{Raw: raw, Header: http.Header{"Content-Encoding": codings}, maxBody: maxBody}
}

// OK reports whether the status is a success.
func (r *Response) OK() bool { return r.IsAccepted || r.Status >= 200 && r.Status < 300 }

func (r *Response) read(answer *http.Response) (err error) {
	defer func() { _ = answer.Body.Close() }()
	r.Status = answer.StatusCode
	r.Header = answer.Header
	if !r.OK() {
		r.Raw, _ = r.readAll(io.LimitReader(answer.Body, maxErrorBody)) // the status is the answer
		return nil
	}
	if answer.ContentLength > r.maxBody && answer.Request.Method != http.MethodHead {
		return r.tooLarge()
	}
	r.Raw, err = r.readAll(answer.Body)
	return err
}

func (r *Response) readAll(from io.Reader) ([]byte, error) {
	buffer := buffers.Get().(*bytes.Buffer)
	r.held = append(r.held, buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(io.LimitReader(from, r.maxBody)); err != nil {
		return buffer.Bytes(), err
	}
	if int64(buffer.Len()) == r.maxBody {
		if n, err := io.ReadFull(from, make([]byte, 1)); n > 0 {
			return nil, r.tooLarge()
		} else if !errors.Is(err, io.EOF) {
			return buffer.Bytes(), err
		}
	}
	return buffer.Bytes(), nil
}

func (r *Response) tooLarge() error {
	return Permanent(fmt.Errorf("the body is larger than max_body (%s)", humanize.IBytes(uint64(r.maxBody))))
}

// Release gives the memory of Raw and Body back for the next response.
func (r *Response) Release() {
	for _, buffer := range r.held {
		if buffer.Cap() <= maxPooledBuffer {
			buffers.Put(buffer)
		}
	}
	r.held = nil
	r.Raw = nil
}

// Page returns the answer as a spider reads it.
func (r *Response) Page(task spider.Task, encoding string) (*spider.Response, error) {
	body, err := r.Body()
	return &spider.Response{Task: task, URL: r.URL, Status: r.Status, Header: r.Header, Body: body, Encoding: encoding}, err
}

// Redirect returns the request that follows from this answer, or nil.
func (r *Response) Redirect(from *Request) (*Request, error) {
	location := r.Header.Get("Location")
	keepsBody := r.Status == http.StatusTemporaryRedirect || r.Status == http.StatusPermanentRedirect
	redirects := keepsBody || r.Status >= http.StatusMovedPermanently && r.Status <= http.StatusSeeOther
	if location == "" || !redirects || r.IsAccepted {
		return nil, nil
	}
	target, err := spider.JoinURL(r.URL, escapeHighBytes(location))
	if err != nil {
		return nil, Permanent(fmt.Errorf("bad redirect: %w", err))
	}
	next, err := r.nextRequest(from, target)
	if err != nil {
		return nil, err
	}
	next.Referrer = from.Referrer.redirected(r, target)
	if r.Status == http.StatusSeeOther || !keepsBody && from.Method == http.MethodPost {
		next.becomeGet()
	}
	return next, nil
}

// nextRequest returns the same request for another URL, without the trust and
// headers that were for this answer's host alone.
func (r *Response) nextRequest(from *Request, target string) (*Request, error) {
	if from.hops >= maxRedirects {
		return nil, Permanent(ErrRedirectLoop)
	}
	next := &Request{
		Method: from.Method, URL: r.secrets.Mask(target), Body: from.Body, Header: maps.Clone(from.Header),
		Trust: from.Trust.Across(r.URL, target), Render: from.Render, MaxBody: from.MaxBody, Edit: from.Edit, hops: from.hops + 1,
	}
	if Own.Across(r.URL, target) != Own {
		maps.DeleteFunc(next.Header, func(name, _ string) bool { return !strings.EqualFold(name, "Content-Type") })
	}
	return next, nil
}

// becomeGet drops the body, and the headers that came with it.
func (r *Request) becomeGet() {
	r.Method = http.MethodGet
	r.Body = ""
	delete(r.Header, "Content-Type")
	delete(r.Header, "Origin")
}

// escapeHighBytes keeps the bytes of a Location in any encoding, as browsers do.
func escapeHighBytes(location string) string {
	var escaped strings.Builder
	for _, b := range []byte(location) {
		if b >= 0x80 {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// RetryAfter returns the wait that a failing answer asks for, or 0. A date
// counts from the server's own clock.
func (r *Response) RetryAfter() time.Duration {
	value := strings.TrimSpace(r.Header.Get("Retry-After"))
	if value == "" || r.Status < http.StatusBadRequest {
		return 0
	}
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(0, until.Sub(now))
}
