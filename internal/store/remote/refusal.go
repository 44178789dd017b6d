package remote

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// maxMessage is the most that is read of a failure's text.
const maxMessage = 8 << 10

func unavailable(cause string) error {
	return fmt.Errorf("%w: %s; try again, and if it lasts, see: kubectl -n trainyard-system get pods", store.ErrUnavailable, cause)
}

// serverError is one of the store's errors in the server's words.
type serverError struct {
	kind    error
	message string
}

func (e serverError) Error() string { return e.message }
func (e serverError) Unwrap() error { return e.kind }

func errorOf(code, message string) error {
	for _, failure := range failures {
		if failure.Code == code {
			return serverError{failure.err, message}
		}
	}
	return serverError{message: message}
}

// refusal turns an answer that is no success into one of the store's errors.
func refusal(response *http.Response, body io.Reader) error {
	data, _ := io.ReadAll(io.LimitReader(body, maxMessage)) // the status says enough without it
	if code := response.Header.Get(ErrorHeader); code != "" {
		return errorOf(code, cmp.Or(printable(string(data)), response.Status))
	}

	// Something on the way answered: usually the API server's service proxy, with a Status.
	var status struct{ Message string }
	_ = json.Unmarshal(data, &status)
	cause := cmp.Or(printable(status.Message), response.Status)
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return fmt.Errorf("%w: the cluster does not accept your credentials; log in again", store.ErrDenied)
	case http.StatusForbidden:
		return fmt.Errorf("%w: %s; ask the cluster's administrator to run trainyard install again, which grants that", store.ErrDenied, cause)
	case http.StatusNotFound:
		// Not ErrNotFound, which would say that the file is gone.
		return fmt.Errorf("%w: %s; ask the cluster's administrator to run trainyard install again", store.ErrUnavailable, cause)
	case http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: a proxy before the cluster limits the size of requests; ask the cluster's administrator to raise that limit", store.ErrInvalid)
	}
	return unavailable(cause)
}

// printable keeps a stranger's text from steering the terminal.
func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
}
