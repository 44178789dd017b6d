package observe

// Training is how a process trains.
type Training struct {
	// Framework is "pytorch" or "tensorflow".
	Framework string `json:"framework"`
	// ModelBytes is the size of the weights that a step updates.
	ModelBytes int64 `json:"modelBytes"`
	// Wrapper is the class, such as DistributedDataParallel, that has been put around a model over all
	// ranks, or the TensorFlow strategy under which gradients are computed.
	Wrapper string `json:"wrapper,omitempty"`
	// Channels names the means at hand, such as "Horovod", that may bypass both the group and TCP.
	Channels []string `json:"channels,omitempty"`
	// Exchange is set if it has a PyTorch process group.
	Exchange *Exchange `json:"exchange,omitempty"`
	// Inputs are those that have fed at least half of its steps.
	Inputs []Input `json:"inputs,omitempty"`
}

// Exchange is what has gone through process groups between the ends of the first step and the latest.
type Exchange struct {
	// Calls counts the collectives begun from Python, and Bytes their tensors.
	Calls int64 `json:"calls"`
	Bytes int64 `json:"bytes"`
	// Bulk is the part of Bytes in tensors too large for a metric, and Reduced the part summed over ranks.
	Bulk    int64 `json:"bulk"`
	Reduced int64 `json:"reduced"`
	// Hidden counts those begun in C++, as DDP's are, whose sizes are not seen. It is nil if the backend keeps no count.
	Hidden *int64 `json:"hidden,omitempty"`
}

// Input is a source of training batches.
type Input struct {
	// Source is the class of a DataLoader's sampler, or one of those below.
	Source string `json:"source"`
	// Sharded says that it is set up to give each rank a share.
	Sharded  bool `json:"sharded,omitempty"`
	Shuffled bool `json:"shuffled,omitempty"`
	// Length is the number of samples that it holds, or 0. Samples is how many have been trained on.
	Length  int64 `json:"length,omitempty"`
	Samples int64 `json:"samples"`
	// Content is a fingerprint of all that a pass yields, in any order, where that can be told.
	Content string `json:"content,omitempty"`
	// Order is a fingerprint of the seeds that it is shuffled with, where those are known.
	Order string `json:"order,omitempty"`
	// First holds fingerprints of its first batches.
	First []string `json:"first,omitempty"`
	// PartlyUsed says that the model gets fewer batches or rows than are drawn.
	PartlyUsed bool `json:"partlyUsed,omitempty"`
}

// The sources that are not samplers.
const (
	SourceIterable     = "IterableDataset"
	SourceTensors      = "tensors"
	SourceAutoShardOff = "AutoShardPolicy.OFF"
	SourceFunction     = "DatasetsFromFunction"
)

// BadLoss is an unbroken spell of losses that are not finite.
type BadLoss struct {
	// Value is the first: "nan", "inf" or "-inf". It was read in Step, and Before is the one read before it.
	Value  string `json:"value"`
	Step   int64  `json:"step"`
	Before string `json:"before,omitempty"`
	// Count is how many have been read, over Seconds.
	Count   int64   `json:"count"`
	Seconds float64 `json:"seconds"`
	// Over says that a finite one has followed.
	Over bool `json:"over,omitempty"`
}
