package cli

import "strings"

// formWords turns advice about run's and schedule's flags into advice about a page's fields.
var formWords = strings.NewReplacer(
	"add --replace to delete it, its logs and its outputs first, or --name to run beside it", "fill in another Name, or delete that run first",
	"--name names one job", "Name is for one job",
	"use --name", "fill in another Name",
	"choose another --name", "fill in another Name",
	"choose another with -n", "fill in another Namespace",
	"before --end", "before its end",
	"add --fit", tickFit,
	"use trainyard run --fit", tickFit,
	"--fit dropped it", "it was dropped",
	"--fit drops it", "it is dropped",
	"--fit can change it", "it can be changed to fit",
	", or --context to run on a cluster", orACluster,
	", or add --context to run on a cluster", orACluster,
)

const (
	tickFit    = "tick “Drop the GPUs and requests that this machine cannot meet”"
	orACluster = ", or use a cluster's dashboard"
)

// formError is an error in a form's words.
type formError struct{ error }

func (e formError) Error() string { return formWords.Replace(e.error.Error()) }
func (e formError) Unwrap() error { return e.error }
