// Package report is how commands learn what only the operator, or local mode's
// background process, may know: views of the whole cluster, made for one caller.
package report

import (
	"context"
	"fmt"
	"strings"
)

// MayView reports whether the caller may see the names of a namespace's jobs and pods.
// It may ask the API server, so it is not to be called under a lock, nor concurrently.
type MayView func(namespace string) bool

// Everything is the MayView of a machine's owner.
func Everything(string) bool { return true }

// Func makes a report, which travels as JSON. The caller is shown an error's
// text, and takes the report to be unavailable for now.
type Func func(ctx context.Context, mayView MayView) (any, error)

// Set holds reports by name.
type Set map[string]Func

// Route is the pattern of the reports' address. The namespace is the caller's own.
const Route = "GET /v1/namespaces/{namespace}/reports/{report}"

type subjectKey struct{}

// Subject is what a report is asked about: the part of its name that follows the first dot.
func Subject(ctx context.Context) string {
	subject, _ := ctx.Value(subjectKey{}).(string)
	return subject
}

// Make makes the named report.
func (s Set) Make(ctx context.Context, name string, mayView MayView) (any, error) {
	name, subject, _ := strings.Cut(name, ".")
	produce, found := s[name]
	if !found {
		return nil, fmt.Errorf("there is no report %.64q here; if trainyard is newer than the installation, upgrade that", name)
	}
	return produce(context.WithValue(ctx, subjectKey{}, subject), mayView)
}
