package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/recrawl/recrawl/batch"
	"github.com/recrawl/recrawl/internal/command/report"
)

// A clientError is a mistake in the request, with its 4xx status.
type clientError struct {
	error
	status int
}

func badRequestf(format string, args ...any) error {
	return clientError{fmt.Errorf(format, args...), http.StatusBadRequest}
}

func notFoundf(format string, args ...any) error {
	return clientError{fmt.Errorf(format, args...), http.StatusNotFound}
}

// fail answers with an error, under the HTTP status that fits it.
func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	clientErr, isClientErr := errors.AsType[clientError](err)
	switch {
	case isClientErr:
		status = clientErr.status
	case errors.Is(err, context.DeadlineExceeded):
		status = http.StatusServiceUnavailable
		err = fmt.Errorf("the database did not answer within %s", viewTimeout)
	case errors.Is(err, batch.ErrNoBatch):
		status = http.StatusNotFound
	case errors.As(err, new(*batch.StateError)):
		status = http.StatusConflict
	case errors.As(err, new(report.QueryError)):
		status = http.StatusBadRequest
	}
	s.render(w, r, status, "error", map[string]string{"error": s.Config.Secrets.Mask(err.Error())})
}
