package job_test

import (
	"slices"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
	"github.com/trainyard-ml/trainyard/internal/job"
)

func FuzzParseExitCodes(f *testing.F) {
	fuzztest.Texts(f, "1, 128-255", "0", "3-2")
	f.Fuzz(func(t *testing.T, text string) {
		codes, err := job.ParseExitCodes(text)
		if (err == nil) != (len(codes) > 0) || slices.ContainsFunc(codes, func(span [2]int32) bool { return span[0] < 1 || span[0] > span[1] || span[1] > 255 }) {
			t.Errorf("got %v and %v", codes, err)
		}
	})
}
