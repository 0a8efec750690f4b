package fetch

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// Permanent marks an error that another attempt would meet again.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err was marked by Permanent.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

// Unreachable marks an error that speaks of the host rather than of one page.
func Unreachable(err error) error { return unreachableError{err} }

// IsUnreachable reports whether err was marked by Unreachable.
func IsUnreachable(err error) bool {
	_, ok := errors.AsType[unreachableError](err)
	return ok
}

var errMalformed = errors.New("the answer is not valid HTTP")

// malformation finds net/http's complaints about the head of an answer, which have no types.
var malformation = regexp.MustCompile(`(?:malformed (?:MIME|HTTP)|(?:too many|unsupported) transfer encoding|` +
	`message cannot contain multiple Content-Length|(?:bad|invalid empty) Content-Length|bad trailer key|invalid header field).*`)

func classify(err error, host string, answered, timedOut bool, timeout time.Duration) error {
	if refusal, ok := errors.AsType[permanentError](err); ok {
		return refusal
	}
	if refusal := explainTLS(err, host); refusal != nil {
		return refusal
	}
	if cause := malformation.FindString(err.Error()); cause != "" && !answered {
		return Permanent(fmt.Errorf("%w: %s", errMalformed, cause))
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || strings.HasPrefix(err.Error(), "net/http: invalid") {
		return Permanent(err)
	}
	switch {
	case timedOut && answered:
		return fmt.Errorf("the body did not end within the timeout of %s", timeout)
	case timedOut:
		return Unreachable(fmt.Errorf("no answer within the timeout of %s", timeout))
	case answered && errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the connection closed before the end of the body")
	case answered:
		return fmt.Errorf("read the body: %w", err)
	case errors.Is(err, io.EOF):
		return Unreachable(errors.New("the connection closed without an answer"))
	default:
		return Unreachable(err)
	}
}

type statusError int

func (e statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", int(e), http.StatusText(int(e))))
}

// StatusOf returns the HTTP status that caused an error, or 0.
func StatusOf(err error) int {
	status, _ := errors.AsType[statusError](err)
	return int(status)
}

// StatusError describes a status that is not a success, marked as Permanent or
// Unreachable where that applies.
func StatusError(status int) error {
	err := statusError(status)
	switch {
	case status == http.StatusTooManyRequests, status >= 502 && status <= 504, status >= 520 && status <= 524:
		return Unreachable(err)
	case status == http.StatusRequestTimeout, status == http.StatusTooEarly, status >= 500:
		return err
	default:
		return Permanent(err)
	}
}

// Refusal is StatusError for a status that the user has named as worth another attempt.
func Refusal(status int) error {
	if err := StatusError(status); !IsPermanent(err) {
		return err
	}
	return statusError(status)
}
