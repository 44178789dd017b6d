package step

import (
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

func FuzzParsePort(f *testing.F) {
	fuzztest.Texts(f, "epochs=3", "lr:Float=1e-3", "a_b=true", "data:Dataset")
	f.Fuzz(func(t *testing.T, text string) {
		for _, role := range []Role{Parameter, Input, Output, Result} {
			if port, err := ParsePort(role, text); err == nil && port.Default != nil {
				if _, err := pipeline.TypeOfV1(port.Type).Convert(*port.Default); err != nil || role != Parameter {
					t.Errorf("%+v has a default that a pipeline would refuse: %v", port, err)
				}
			}
		}
	})
}
