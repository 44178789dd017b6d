package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// modelPart is the part of the model that a step must send to count as synchronised. It allows for half precision.
	modelPart = 0.25
	// chatterPart is the part below which a step's TCP traffic is taken for logging or checkpoints.
	chatterPart = 0.01
	// collectiveOverhead bounds the bytes that a collective sends to each peer beside its tensor.
	collectiveOverhead = 1024
	// bulkPerStep is more than metrics come to, though compressed gradients or activations may.
	bulkPerStep = 256

	multiWorkerStrategy = "MultiWorkerMirroredStrategy"
)

// traffic is what a rank has exchanged between its first step and its latest.
type traffic struct {
	observe.Exchange
	steps, model float64
	// sent is over TCP, and negative if that was not measured.
	sent int64
}

func (r rank) traffic() traffic {
	first, last := r.span()
	t := traffic{steps: float64(max(last.Steps-first.Steps, 1)), model: float64(r.Training.ModelBytes), sent: -1}
	if r.Training.Exchange != nil {
		t.Exchange = *r.Training.Exchange
	}
	if first.Sent != nil && last.Sent != nil {
		t.sent = *last.Sent - *first.Sent
	}
	return t
}

// alone reports whether a rank exchanges no gradients or weights. If it cannot be told, doubt says why.
func (r rank) alone() (alone bool, doubt string) {
	t := r.traffic()
	each := modelPart * t.model * t.steps
	unexplained := float64(t.sent - t.Calls*collectiveOverhead*int64(r.groupSize()))
	// The group may have moved data whose size the hook does not see.
	hidden := r.groupSize() > 1 && (t.Hidden == nil || *t.Hidden > 0)
	switch {
	case t.model <= 0:
		return false, "the size of its model is not known"
	case r.Training.Wrapper != "" && t.Hidden != nil && float64(*t.Hidden) >= t.steps/2,
		float64(t.Bytes) >= each && (t.Bulk > 0 || t.model <= bulkPerStep), unexplained >= each:
		return false, ""
	case float64(t.Bulk) >= min(modelPart*t.model, bulkPerStep*t.steps):
		return false, fmt.Sprintf("its collectives carried %s in %.0f steps, less than its %s model in each, as with periodic averaging or a model split over ranks", size(t.Bulk), t.steps, size(int64(t.model)))
	case len(r.Training.Channels) > 0:
		return false, fmt.Sprintf("it has %s, whose traffic may bypass TCP", list(r.Training.Channels))
	case hidden && !r.overTCP():
		return false, fmt.Sprintf("its traffic (%s on %s) may go over NVLink, RDMA or shared memory, which bypass TCP", r.backend(), r.Device)
	case r.Device != "cpu" && r.Device != "cuda" && r.Device != "mps":
		return false, fmt.Sprintf("it trains on %s, whose links bypass TCP", r.Device)
	case hidden && t.sent < 0:
		return false, "TCP traffic cannot be measured where it runs"
	case unexplained >= modelPart*t.model && (hidden || unexplained >= chatterPart*t.model*t.steps):
		return false, fmt.Sprintf("it sent %s over TCP in %.0f steps, less than its %s model in each, as with periodic averaging", size(t.sent), t.steps, size(int64(t.model)))
	}
	return true, ""
}

// overTCP reports whether a rank's group is sure to carry its gradients over TCP.
func (r rank) overTCP() bool {
	if r.tensorFlow() {
		// Outside a strategy's scope nothing is reduced, on any device.
		return r.Device == "cpu" || r.Training.Wrapper == "" || r.Training.Wrapper == "MirroredStrategy"
	}
	return r.backend() == "gloo" || r.Device == "cpu" && strings.Contains(r.backend(), "cpu:gloo")
}

func (r rank) backend() string {
	if r.Group == nil {
		return ""
	}
	return r.Group.Backend
}

// holdsWholeModel reports whether a rank trains by data parallelism, or alone. The ranks of a model
// that is split by layer or by tensor are right to read the same data.
func (r rank) holdsWholeModel() bool {
	t := r.traffic()
	copies := float64(t.Reduced) / (t.model * t.steps)
	alone, _ := r.alone()
	return alone || r.Training.Wrapper != "" || copies > 0.9 && copies < 1.1 || slices.Contains(r.Training.Channels, "Horovod")
}
