// Package refusal is how the routes of the dashboard and of Kubeflow's client say no.
package refusal

import (
	"fmt"
	"net/http"
)

// Error is a text for whoever asked, and its HTTP status.
type Error struct {
	Status int
	text   string
}

func (e Error) Error() string { return e.text }

// New refuses with any status.
func New(status int, text string) error { return Error{status, text} }

// Invalidf refuses a request that is wrong.
func Invalidf(format string, args ...any) error {
	return New(http.StatusBadRequest, fmt.Sprintf(format, args...))
}

// NotFoundf refuses a request for what does not exist.
func NotFoundf(format string, args ...any) error {
	return New(http.StatusNotFound, fmt.Sprintf(format, args...))
}
