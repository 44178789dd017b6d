package operator

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestFlagsOfTheStore(t *testing.T) {
	for options, want := range map[FileOptions]string{
		{}:                               "false <nil>",
		{Store: "/dev/null/unreachable"}: "true <nil>",
		{Store: "relative"}:              "neither an absolute folder",
		{Store: "/a", S3Region: "north"}: "need --store s3://",
		{Retention: time.Hour}:           "--retention needs",
	} {
		files, err := options.open()
		if got := fmt.Sprint(files != nil, err); !strings.Contains(got, want) {
			t.Errorf("%+v gave %s, want %s", options, got, want)
		}
	}
}
