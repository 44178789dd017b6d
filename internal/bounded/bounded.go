// Package bounded reads what comes from outside up to a limit, and never takes a part for the whole.
package bounded

import (
	"errors"
	"fmt"
	"io"
)

// ErrTooLarge says that there is more than the limit.
var ErrTooLarge = errors.New("it is too large")

// ReadAll reads to the end. With ErrTooLarge it returns the first limit bytes.
func ReadAll(source io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if len(data) > limit {
		return data[:limit], fmt.Errorf("%w, at more than %d bytes", ErrTooLarge, limit)
	}
	return data, err
}
