package diagnose

import (
	"fmt"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/python"
)

// Source is a script's code, and how it is to run.
type Source struct {
	Clues python.Clues
	// Delegated says that a library distributes the training, so that its absence from the code says nothing.
	Delegated bool
	Workers   int
	HasGPUs   bool
	// MayWorkApart says that workers who join no group may be meant not to, as in a plain Job.
	MayWorkApart bool
	// Keras3 says that nothing shows the Keras to be an earlier one.
	Keras3 bool
}

// Suspicion is a finding that the code suggests, and only a run can prove.
type Suspicion struct {
	python.Sighting
	ID, Message, Fix string
}

// Suspect warns of the mistakes that show in the code.
func Suspect(s Source) (all []Suspicion) {
	has := func(clues ...python.Clue) bool {
		for _, clue := range clues {
			if _, found := s.Clues[clue]; found {
				return true
			}
		}
		return false
	}
	add := func(applies bool, at python.Clue, id, message, fix string) {
		if applies && has(at) {
			all = append(all, Suspicion{s.Clues[at], id, message, fix})
		}
	}
	const unsynchronised = "workers-not-synchronised"
	several := s.Workers > 1 && !s.Delegated && (!s.MayWorkApart || has(python.ProcessGroup))
	alone := fmt.Sprintf("so each of the %d workers would train a model of its own", s.Workers)
	add(several && !has(python.MultiWorkerStrategy, python.OtherStrategy), python.OneMachineStrategy, unsynchronised,
		"MirroredStrategy spans only the GPUs of one worker, "+alone, "use tf.distribute.MultiWorkerMirroredStrategy()")
	add(several && !has(python.ProcessGroup, python.WrapsModel, python.ExchangesTensors), python.CallsBackward, unsynchronised,
		"the code trains and shows no process group, "+alone, "call torch.distributed.init_process_group(), and wrap the model in DistributedDataParallel")
	add(several && has(python.CallsBackward) && !has(python.WrapsModel, python.ExchangesTensors), python.ProcessGroup, unsynchronised,
		"the code joins a process group and shows no exchange of gradients, "+alone, "wrap the model: model = torch.nn.parallel.DistributedDataParallel(model)")
	add(several && has(python.CallsBackward) && !has(python.SplitsData), python.LoadsData, "data-not-sharded",
		fmt.Sprintf("no sampler or rank chooses this loader's data, so each of the %d workers would read all of it", s.Workers),
		"give the DataLoader sampler=DistributedSampler(dataset), and call sampler.set_epoch(epoch) in each epoch")
	add(s.Keras3 && s.Workers > 1 && has(python.CallsFit) && !has(python.LegacyKeras), python.MultiWorkerStrategy, "keras3-multiworker",
		"fit fails under this strategy with Keras 3, which TensorFlow has from 2.16", "install tf-keras, and set TF_USE_LEGACY_KERAS=1 before TensorFlow is imported")
	add(!s.HasGPUs && has(python.ProcessGroup) && !has(python.NamesGloo), python.NamesNCCL, "nccl-unavailable",
		"NCCL needs GPUs, and the job asks for none", "ask for a GPU, or "+strings.TrimSuffix(chooseBackend, "."))
	return all
}
