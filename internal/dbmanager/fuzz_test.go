package dbmanager

import (
	"slices"
	"testing"
)

func FuzzDecode(f *testing.F) {
	f.Add(encode([]Value{{"2020-01-02T03:04:05Z", "loss", "0.5"}, {}}, ""))
	f.Fuzz(func(t *testing.T, log []byte) {
		values := decode(log)
		if again := decode(encode(values, "")); !slices.Equal(again, values) {
			t.Errorf("%q come back as %q", values, again)
		}
	})
}
