package pipeline

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/kubernetes/third_party/forked/golang/expansion"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
	"github.com/trainyard-ml/trainyard/internal/treesize"
)

func FuzzParseYAML(f *testing.F) {
	fuzztest.Texts(f, `{y: n, 1: 2, on: [1e-3, 3.0, 08, 0x10, ~, 2020-01-02]}`, "a: &a {x: !!binary aGk=}\nb: {<<: *a}\nc: |\n  d\n", "[.inf]")
	f.Fuzz(func(t *testing.T, text string) {
		value, err := ParseYAML(text, new(treesize.Meter))
		if err != nil {
			return
		}
		var again any
		if err := Unmarshal([]byte(JSON(value)), &again); err != nil || !reflect.DeepEqual(again, value) || treesize.Deeper(value, treesize.MaxNesting) {
			t.Errorf("%#v is no JSON value within the limit: %v", value, err)
		}
	})
}

func FuzzConvert(f *testing.F) {
	fuzztest.Texts(f, " 3.0", "1e400", "-0", "18446744073709551616", "True", "nan", `[1, "a"]`, `{"a": 1.0}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, to := range []Type{AnyType, String, Integer, Double, Boolean, List, Struct} {
			value, err := to.Convert(text)
			if err != nil {
				continue
			}
			var stored any
			if err = Unmarshal([]byte(JSON(value)), &stored); err == nil {
				stored, err = to.Convert(stored)
			}
			if err != nil || utf8.ValidString(text) && JSON(stored) != JSON(value) {
				t.Errorf("the %s %s is %s once it was stored: %v", to, JSON(value), JSON(stored), err)
			}
		}
	})
}

func FuzzParseStaleness(f *testing.F) {
	fuzztest.Texts(f, "P30D", "PT12H", "P99Y999M999W9999DT99999H9999999M999999999S")
	f.Fuzz(func(t *testing.T, text string) {
		if age, err := ParseStaleness(text); err == nil && *age < 0 {
			t.Errorf("got %v", age)
		}
	})
}

func FuzzAVerbatimValueIsNeverExpanded(f *testing.F) {
	f.Add("--a=", "$(HOME)")
	f.Add("$", "(HOME)")
	f.Add("$$$(", "HOME)$")
	f.Add("$($", "HOME)")
	f.Add("$(echo ", "a$b)")
	f.Fuzz(func(t *testing.T, before, value string) {
		if !utf8.ValidString(before) || !utf8.ValidString(value) { // JSON, and so a pod, holds nothing else
			return
		}
		joined, err := Join(Constant(before), Constant(value).Verbatim()).Eval(nil)
		if got := expansion.Expand(Text(joined), func(string) string { return "<variable>" }); err != nil || !strings.HasSuffix(got, value) {
			t.Errorf("%q becomes %q: %v", joined, got, err)
		}
	})
}
