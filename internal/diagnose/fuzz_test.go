package diagnose

import (
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzTracebacks(f *testing.F) {
	const call = "  File \"/trainyard/project/a.py\", line 3, in f\n    g()\n"
	fuzztest.Texts(f, heading+"\n"+call+"KeyError: 1\n\nDuring handling of the above exception, another exception occurred:\n\n"+heading+"\n"+call+"ValueError\n",
		"[rank1]: "+heading+"\n[rank1]: "+call+"[rank1]: OSError: a", "  + Exception Group "+heading+"\n  | "+call+"  | ExceptionGroup: a", "  File \"a.py\", line 1\n    (\nSyntaxError: a")
	f.Fuzz(func(t *testing.T, text string) {
		var log []Line
		for line := range strings.SplitSeq(text, "\n") {
			log = append(log, Line{Text: line})
		}
		for _, found := range tracebacks(log) {
			if quoted := found.quoted(); len(found.error) == 0 || strings.Count(quoted, "\n") > 1+quotedCallLines+quotedErrorLines {
				t.Errorf("at %q it quotes %q", found.ownPlace(), quoted)
			} else if place := found.ownPlace(); strings.Contains(place, "\n") {
				t.Errorf("its place is %q", place)
			}
		}
	})
}
