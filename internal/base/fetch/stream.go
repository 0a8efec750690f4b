package fetch

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// A Sink returns where the body of an answer is to go. It is called anew for each attempt.
type Sink func(header http.Header) (io.Writer, error)

// A SinkError is the sink's own, and says nothing of the host.
type SinkError struct{ Cause error }

func (e SinkError) Error() string { return e.Cause.Error() }

func (e SinkError) Unwrap() error { return e.Cause }

// stream copies a body to a sink in flat memory, and calls progress whenever some of it has come.
func (r *Response) stream(answer *http.Response, sink Sink, progress func()) error {
	defer func() { _ = answer.Body.Close() }()
	r.Status = answer.StatusCode
	r.Header = answer.Header
	tooLarge := SinkError{Permanent(ErrFileTooLarge)}
	if answer.ContentLength > r.maxBody {
		return tooLarge
	}
	to, err := sink(answer.Header)
	if err != nil {
		return SinkError{err}
	}
	var body io.Reader = answer.Body
	// Some servers compress although they were asked not to.
	if strings.EqualFold(answer.Header.Get("Content-Encoding"), "gzip") {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	buffer := make([]byte, 64<<10)
	for size := int64(0); ; {
		count, err := body.Read(buffer)
		progress()
		size += int64(count)
		if size > r.maxBody {
			return tooLarge
		}
		if _, err := to.Write(buffer[:count]); err != nil {
			return SinkError{err}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// ErrFileTooLarge refuses a body for a Sink.
var ErrFileTooLarge = errors.New("it is larger than max_file")
