package tune

import (
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzParseParameter(f *testing.F) {
	fuzztest.Texts(f, "lr=log:1e-5:0.1", "n=int:-3:10:4", "a=0:1:0.3", "n=int:log:1:1000", `act=relu, "a,b",""`, "b=16,32")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParseParameter(text)
		if err != nil {
			return
		}
		low, _ := Number(p.FeasibleSpace.Min)
		high, _ := Number(p.FeasibleSpace.Max)
		for _, example := range Examples(p) {
			if value, ok := Number(example); !slices.Contains(p.FeasibleSpace.List, example) && (!ok || value < low || value > high) {
				t.Errorf("%q is not in %+v", example, p.FeasibleSpace)
			}
		}
	})
}

func FuzzAValueIsNotFilledIn(f *testing.F) {
	f.Add("--a=${trialParameters.a} ${${trialParameters.a}}", "${trialParameters.a}")
	f.Fuzz(func(t *testing.T, text, value string) {
		if got, err := (Filling{"a": value}).Fill(text, AsText); err == nil && got != strings.ReplaceAll(text, Placeholder("a"), value) {
			t.Errorf("got %q", got)
		}
	})
}
