package settings

import "testing"

func TestTheImageForAFramework(t *testing.T) {
	s := Settings{Images: map[string]string{"pytorch": "torch", "jax": "own", "none": "plain"}}
	for framework, want := range map[string]string{"lightning": "torch", "jax": "own", "xgboost": "plain", "tensorflow": ""} {
		if got, gpu := s.Image(framework, false), s.Image(framework, true); got != want || gpu != "" {
			t.Errorf("%s: got %q, and %q with a GPU; want %q and none", framework, got, gpu, want)
		}
	}
}
