package dcgm

import (
	"math"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzParse(f *testing.F) {
	const slice = `{gpu="1",modelName="NVIDIA \"A30\"",GPU_I_PROFILE="1g.6gb",GPU_I_ID="3",namespace="a",pod="b"} `
	fuzztest.Texts(f, utilisation+`{gpu="0",UUID="GPU-1"} 46`, utilisation+`{gpu="0"} 460`, engineActive+slice+"0.25\n"+memoryUsed+slice+"1\n"+memoryFree+slice+"3e3 1700000000\n")
	f.Fuzz(func(t *testing.T, page string) {
		for i, r := range parse([]byte(page)) {
			wrongLoad := r.Utilisation != nil && (math.IsNaN(*r.Utilisation) || *r.Utilisation < 0 || *r.Utilisation > 100)
			if wrongMemory := r.MemoryTotal != nil && (*r.MemoryUsed < 0 || *r.MemoryUsed > *r.MemoryTotal); i >= maxReadings || r.Index == "" || wrongLoad || wrongMemory {
				t.Errorf("reading %d is %+v", i, r)
			}
		}
	})
}
