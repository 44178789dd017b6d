package script

import (
	"path"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzMounts(f *testing.F) {
	fuzztest.Texts(f, "claim/a:/data:ro", ".:data/../b", "digits:v3:pretrained", "a:/x/../trainyard/b")
	f.Fuzz(func(t *testing.T, text string) {
		data, dataErr := ParseData(text)
		model, modelErr := ParseModel(text)
		secret, secretErr := ParseSecret(text)
		for mount, accepted := range map[*string]bool{&data.Mount: dataErr == nil, &model.Mount: modelErr == nil, &secret.Mount: secretErr == nil && secret.Mount != ""} {
			if accepted && (*mount != path.Clean(*mount) || *mount == "/" || *mount == "." || strings.HasPrefix(*mount+"/", podDir+"/")) {
				t.Errorf("it is mounted at %q", *mount)
			}
		}
	})
}

func FuzzParseWorkers(f *testing.F) {
	fuzztest.Texts(f, "4", "2:4", "0:1")
	f.Fuzz(func(t *testing.T, text string) {
		if least, most, err := ParseWorkers(text); err == nil && strings.Contains(text, ":") != (1 <= least && least <= most) {
			t.Errorf("got %d to %d", least, most)
		}
	})
}
