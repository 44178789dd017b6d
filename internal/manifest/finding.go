package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/trainyard-ml/trainyard/internal/spelling"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// Severity says whether a finding stops a file from running.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

const (
	maxFindings = 100
	maxExcerpt  = 160
	maxMessage  = 1000
)

// Finding is something wrong with a file.
type Finding struct {
	// ID names the kind of fault, for programs.
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	// Line counts from 1. It is 0 for the file as a whole.
	Line    int    `json:"line"`
	Message string `json:"message"`
	// Evidence is the text of the line.
	Evidence string `json:"evidence"`
	Fix      string `json:"fix"`
}

// Findings returns what is wrong with the file, in the order of its lines.
func (f *File) Findings() []Finding {
	return slices.SortedStableFunc(slices.Values(f.findings), func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
}

// Refused reports whether any finding is an error.
func (f *File) Refused() bool { return f.errors > 0 }

func (f *File) refuse(id string, line int, message, fix string) {
	f.add(Finding{ID: id, Severity: Error, Line: line, Message: message, Fix: fix})
}

func (f *File) add(finding Finding) {
	// Warnings cannot crowd out the error that explains a refusal.
	full := len(f.findings) >= maxFindings && (finding.Severity != Error || f.Refused())
	if finding.Severity == Error {
		f.errors++
	}
	if full {
		return
	}
	finding.File, finding.Message = f.Name, wording.Shorten(finding.Message, maxMessage)
	if !f.holdsSecret {
		finding.Evidence = wording.Shorten(f.line(finding.Line), maxExcerpt)
	}
	// An anchor's fault is met once for each of its uses.
	if !slices.ContainsFunc(f.findings, func(have Finding) bool {
		return have.Line == finding.Line && withoutPath(have.Message) == withoutPath(finding.Message)
	}) {
		f.findings = append(f.findings, finding)
	}
}

// Report adds findings about fields of one of the file's objects. What follows
// the first "; " of an error's detail is taken as its fix.
func (f *File) Report(object *Object, id string, severity Severity, errs ...*field.Error) {
	for _, err := range errs {
		cause, fix := describe(err)
		holder, at, words := object.place(err.Field)
		f.add(Finding{ID: id, Severity: severity, Line: holder.lineOf(at), Message: strings.TrimSpace(words + " " + cause), Fix: fix})
	}
}

// Note adds a warning about something that was done to a field, and needs no fix.
func (f *File) Note(object *Object, id string, path *field.Path, message string) {
	holder, at, words := object.place(path.String())
	f.add(Finding{ID: id, Severity: Warning, Line: holder.lineOf(at), Message: words + " " + message})
}

func describe(err *field.Error) (cause, fix string) {
	cause, fix, _ = strings.Cut(err.Detail, "; ")
	value := ""
	switch bad := err.BadValue.(type) {
	case string:
		value = fmt.Sprintf("%q", wording.Shorten(bad, maxExcerpt))
	case int, int32, int64, bool:
		value = fmt.Sprint(bad)
	}
	switch err.Type {
	case field.ErrorTypeRequired:
		return "is missing", cmp.Or(err.Detail, "add it")
	case field.ErrorTypeNotSupported:
		allowed := strings.TrimPrefix(err.Detail, "supported values: ")
		bad := wording.Shorten(fmt.Sprint(err.BadValue), maxExcerpt)
		return fmt.Sprintf("cannot be %q", bad), "use one of " + allowed + spelling.Hint(bad, strings.Split(strings.ReplaceAll(allowed, `"`, ""), ", "))
	case field.ErrorTypeDuplicate:
		return strings.TrimSpace("repeats " + value), "rename or remove one of the two"
	case field.ErrorTypeNotFound:
		return "refers to " + value + ", which is not defined", "define it, or correct the name"
	case field.ErrorTypeForbidden:
		return cause, cmp.Or(fix, "remove or change it")
	default:
		// Kubernetes ends its rules for names with examples and a regular expression.
		cause, _, _ = strings.Cut(cause, " (e.g. ")
		if strings.HasSuffix(err.Field, "[gpu]") {
			fix = "name the resource with its maker, as in nvidia.com/gpu"
		}
		if value != "" {
			return fmt.Sprintf("is %s: %s", value, cause), cmp.Or(fix, "correct the value")
		}
		return "is not valid: " + cause, cmp.Or(fix, "correct the value")
	}
}

// line returns the text of a line, or "".
func (f *File) line(number int) string {
	for line := range strings.SplitSeq(f.text, "\n") {
		if number--; number == 0 {
			return line
		}
	}
	return ""
}

// withoutPath drops all but the last step of the path that starts a message.
func withoutPath(message string) string {
	path, _, _ := strings.Cut(message, " ")
	return message[strings.LastIndexByte(path, '.')+1:]
}
