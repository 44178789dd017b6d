package pipeline

import (
	"testing"

	"github.com/trainyard-ml/trainyard/internal/handover"
)

func TestAnArtifactHasWhatEachReplicaWroteBesideIt(t *testing.T) {
	var results []handover.Result
	for _, rank := range []string{"0", "1"} {
		stored := &handover.Stored{Holders: []string{rank}, Path: "model", Beside: []string{".rank" + rank}, Digest: rank}
		results = append(results, handover.Result{Artifacts: map[string]handover.Artifact{"model": {Stored: stored}}})
	}
	value, err := new(Work).harvestArtifact("model", Port{}, results)
	if err != nil {
		t.Fatal(err)
	}
	if whole := Artifacts(value)[0].Stored; !whole.Has("model.rank0") || !whole.Has("model.rank1") {
		t.Errorf("it is %+v", whole)
	}
}
