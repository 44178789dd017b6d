package cmdline

import (
	"reflect"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzSpec(f *testing.F) {
	fuzztest.Texts(f, "--dir=/a\n--install\n--grace=1m\n--processes\n2\n--unpack=a:/b\n--link=\n--max-outputs=9\n--\n--python\n")
	f.Fuzz(func(t *testing.T, words string) {
		spec, err := ParseSpec(strings.Split(words, "\n"))
		if err != nil {
			return
		}
		spec.Grace, spec.MaxOutputs = max(spec.Grace, 0), max(spec.MaxOutputs, 0) // less means none too
		if again, err := ParseSpec(spec.Args()[1:]); err != nil || !reflect.DeepEqual(again, spec) {
			t.Errorf("%+v comes back as %+v, %v", spec, again, err)
		}
	})
}
