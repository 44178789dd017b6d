package cmdline

import (
	"reflect"
	"testing"
	"time"
)

func TestASpecSurvivesItsFlags(t *testing.T) {
	want := Spec{
		Dir: "/a b", Code: "sha256:1", Server: "http://s", TokenFile: "t", Archive: "a", InPlace: "/내 것", Start: "-src", Script: "--x.py",
		Install: true, Spawns: true, Lead: "master-0", Index: "http://i/?a=b", Processes: 2, MaxOutputs: 3, Unpack: []string{"sha256:2:/d"}, Links: []string{"a:/b", "c:/d:e"},
		Command: []string{"--dir", "--", ""}, Models: []string{"m:1:/m"}, Framework: "jax", Elastic: true, Bare: true, Notebook: true, Grace: 1500 * time.Millisecond,
	}
	for name, field := range reflect.ValueOf(want).Fields() {
		if field.IsZero() {
			t.Errorf("the test leaves %s unset", name.Name)
		}
	}
	if got, err := ParseSpec(want.Args()[1:]); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
