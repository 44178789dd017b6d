package pyjson

import (
	"encoding/json"
	"fmt"
	"testing"
)

func FuzzStandardLeavesStringsAlone(f *testing.F) {
	f.Add(`NaN \" -Infinity \`)
	f.Fuzz(func(t *testing.T, text string) {
		quoted, _ := json.Marshal(text)
		got := Standard(fmt.Appendf(nil, "[NaN, %s,\n-Infinity]", quoted))
		if want := fmt.Sprintf("[\"NaN\", %s,\n\"-Infinity\"]", quoted); string(got) != want {
			t.Errorf("got %s", got)
		}
	})
}
