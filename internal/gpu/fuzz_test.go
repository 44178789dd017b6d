package gpu

import (
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzParseRequest(f *testing.F) {
	fuzztest.Texts(f, "1", "L4:2", "nvidia-a100", "nvidia-4090", "nvidia-nvidia-a", "mig-1g.10gb+me:0")
	f.Fuzz(func(t *testing.T, text string) {
		if request, err := ParseRequest(text); err == nil {
			if again, err := ParseRequest(request.String()); err != nil || again != request || request.Count < 0 || request.Count > maxAsked {
				t.Errorf("%+v comes back as %+v, %v", request, again, err)
			}
		}
	})
}
