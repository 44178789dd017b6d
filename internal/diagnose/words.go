package diagnose

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/trainyard-ml/trainyard/internal/wording"
)

const (
	// mostNamed is how many names a sentence gives before it counts the rest.
	mostNamed = 4
	// longestQuote limits a line that is taken from a log or from Kubernetes.
	longestQuote = 400
)

// list words names as "a, b and c".
func list(names []string) string {
	switch count := len(names); {
	case count > mostNamed:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed-1], ", "), count-mostNamed+1)
	case count > 1:
		return strings.Join(names[:count-1], ", ") + " and " + names[count-1]
	}
	return strings.Join(names, "")
}

// verb chooses the form that suits so many subjects.
func verb(count int, one, several string) string {
	if count == 1 {
		return one
	}
	return several
}

// plural words a count, as "1 node" or "2 nodes".
func plural(count int, noun string) string {
	return fmt.Sprintf("%d %s%s", count, noun, verb(count, "", "s"))
}

func seconds(count float64) string { return (time.Duration(math.Round(count)) * time.Second).String() }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// doubled is twice a number of bytes, written as a Kubernetes quantity.
func doubled(bytes int64) string {
	mebibytes := int64(math.Ceil(float64(bytes) / (1 << 19)))
	if mebibytes >= 1024 {
		return fmt.Sprintf("%dGi", (mebibytes+1023)/1024)
	}
	return fmt.Sprintf("%dMi", mebibytes)
}

func quote(text string) string {
	return wording.Shorten(strings.TrimRight(text, " \t\r\n"), longestQuote)
}

// lines joins those that are not empty.
func lines(all ...string) string {
	return strings.Join(strings.FieldsFunc(strings.Join(all, "\n"), func(r rune) bool { return r == '\n' }), "\n")
}

// title names a replica in a sentence, where a plain Job's index alone would not read as a name.
func (r *Replica) title() string {
	if r.Role == "" {
		return "replica " + r.Name
	}
	return r.Name
}

// sentence ends a text with one full stop.
func sentence(text string) string { return strings.TrimRight(text, ". ") + "." }
