package pipeline

import (
	"testing"

	"github.com/trainyard-ml/trainyard/internal/treesize"
)

func TestYAMLIsReadAsKFPWritesIt(t *testing.T) {
	for text, want := range map[string]string{
		`{y: n, 1: 2, on: x}`:                     `{"1":2,"on":"x","y":"n"}`,
		`[1e-3, 1.0e-03, 3.0, 08, 0o7, -4, 0x10]`: `["1e-3",0.001,3.0,"08","0o7",-4,16]`,
		`[yes, Off, "yes", true, ~]`:              `[true,false,"yes",true,null]`,
		`[2020-01-02, 9007199254740993]`:          `["2020-01-02",9007199254740993]`,
		`{a: &a {x: 1}, b: {<<: *a, z: 2}}`:       `{"a":{"x":1},"b":{"x":1,"z":2}}`,
		"# nothing":                               `null`,
	} {
		if got, err := ParseYAML(text, new(treesize.Meter)); err != nil || JSON(got) != want {
			t.Errorf("%s gives %s, %v; want %s", text, JSON(got), err, want)
		}
	}
	for _, text := range []string{`{a: 1, a: 2}`, `&a [*a]`, `[`} {
		if _, err := ParseYAML(text, new(treesize.Meter)); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
