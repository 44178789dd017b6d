package agent

import (
	"strings"
	"testing"
)

func TestOnlyTheStepsOwnFolderIsRelocated(t *testing.T) {
	s := &step{dir: "/real"}
	for _, own := range []string{"@", "--out=@/outputs/a", "-o@/outputs/a", "file://@/outputs/a", `{"text":"a\n@/b \u003e@/c"}`} {
		if got, want := s.relocate(strings.ReplaceAll(own, "@", "/trainyard-step")), strings.ReplaceAll(own, "@", "/real"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, other := range []string{"/home/me/trainyard-steps/data.csv", "PWD=/home/me/trainyard-step", "/trainyard-steps", "s3://trainyard-step/a"} {
		if got := s.relocate(other); got != other {
			t.Errorf("%s became %s", other, got)
		}
	}
}
