package diagnose

import (
	"fmt"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	notSharded = "data-not-sharded"
	// fewestBatches is how many first batches must be alike on all ranks.
	fewestBatches = 3
)

// likeness is how the ranks' inputs compare.
type likeness int

const (
	incomparable likeness = iota
	different
	sameBatches
	sameSamples
	// samePool is one data set in different orders, which no rank has got through: so far no work is repeated.
	samePool
)

func dataNotSharded(f *Facts) Diagnosis {
	c := f.cohort()
	if len(c) == 0 || !f.watched(c, briefly) || len(c) < c[0].groupSize() && !f.Job.Ended {
		return Diagnosis{}
	}
	count := len(c[0].Training.Inputs)
	if count == 0 || !c.every(func(r rank) bool { return len(r.Training.Inputs) == count }) {
		return unknown(notSharded, "The ranks' batches were not seen: they come from neither a DataLoader nor a tf.data iterator.")
	}
	// A small second input, as of labelled samples, may well be read whole.
	var all []likeness
	for i := range count {
		all = append(all, c.compare(i))
	}
	switch {
	case slices.Contains(all, different):
		return Diagnosis{}
	case slices.Contains(all, samePool):
		return unknown(notSharded, "Every rank draws from the whole data set in an order of its own, and none has got through it. "+
			"If training goes by epochs, more workers will not shorten them: shard the data, as with a DistributedSampler.")
	case slices.Contains(all, incomparable):
		return unknown(notSharded, "The ranks' data cannot be compared, because what their data sets hold shows only by running them.")
	case !c.every(func(r rank) bool { return !r.Training.Inputs[0].PartlyUsed }):
		return unknown(notSharded, "Every rank loads the same data but gives its model only a part, which may be its own.")
	case !c.every(rank.holdsWholeModel):
		return unknown(notSharded, "Every rank reads the same data, which is right only if the model is split over them.")
	}
	input := c[0].Training.Inputs[0]
	cause, fix := whyWhole(c[0], input)
	proof := "All of them hold the same samples."
	if all[0] == sameBatches {
		proof = "Their first batches are the same."
	}
	return found(Finding{
		ID: notSharded, Severity: Warning, Fix: fix, Evidence: lines(c.describe(rank.describeInput), proof),
		Message: fmt.Sprintf("Each of %d ranks reads the whole data set, so more workers add cost and do not shorten an epoch: %s.", len(c), cause),
	})
}

// compare judges the ranks' inputs at one place in their lists.
func (c cohort) compare(place int) likeness {
	of := func(r rank) observe.Input { return r.Training.Inputs[place] }
	first, batches := of(c[0]), len(of(c[0]).First)
	for _, r := range c {
		batches = min(batches, len(of(r).First))
	}
	sameStart := c.every(func(r rank) bool { return slices.Equal(of(r).First[:batches], first.First[:batches]) })
	// Batches that never change are made up, or were summed up by their padding.
	varied := len(slices.Compact(slices.Clone(first.First[:batches]))) > 1
	known := c.every(func(r rank) bool { return of(r).Content != "" })
	sameContent := known && c.every(func(r rank) bool { return of(r).Content == first.Content })
	repeats := func(r rank) bool {
		input := of(r)
		sameOrder := !input.Shuffled || input.Order != "" && input.Order == first.Order
		return sameOrder || input.Samples >= passOver(input.Length) || input.Source == observe.SourceAutoShardOff
	}
	switch {
	case batches >= fewestBatches && sameStart && varied:
		return sameBatches
	case sameContent && c.every(repeats):
		return sameSamples
	case sameContent:
		return samePool
	case known, first.Sharded, batches > 0 && !sameStart && !first.Shuffled:
		return different
	}
	return incomparable
}

// passOver is how many samples make a pass, allowing for a last batch that is dropped.
func passOver(length int64) int64 { return length - length/10 }

func (r rank) describeInput() string {
	input := r.Training.Inputs[0]
	_, last := r.span()
	text := plural(int(last.Steps), "step")
	if input.Samples > 0 {
		text = fmt.Sprintf("%d samples in %s", input.Samples, text)
		if last.Steps > observe.AllFollowed {
			text = "about " + text
		}
	}
	if input.Length > 0 {
		text += fmt.Sprintf(", from a data set of %d", input.Length)
	}
	return fmt.Sprintf("trained on %s (%s)", text, input.Source)
}

func whyWhole(r rank, input observe.Input) (cause, fix string) {
	const (
		shard   = "    dataset = dataset.shard(context.num_input_pipelines, context.input_pipeline_id)"
		sampler = "    sampler = torch.utils.data.DistributedSampler(dataset)\n    loader = DataLoader(dataset, batch_size=batch_size, sampler=sampler)\n" +
			"    sampler.set_epoch(epoch)  # before each epoch"
		byData = "    options = tf.data.Options()\n    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA\n" +
			"    dataset = dataset.with_options(options)"
	)
	switch {
	case r.tensorFlow() && input.Sharded:
		return "every worker takes the same shard", "Take the shard's number from the input context:\n" + shard
	case input.Source == observe.SourceAutoShardOff:
		return "auto-sharding is off, and nothing else shards the dataset", "Let TensorFlow shard it:\n" + byData
	case input.Source == observe.SourceFunction:
		return "the function that makes the dataset does not shard it", "Shard it in that function, before shuffling and batching:\n" + shard
	case r.tensorFlow():
		return "no multi-worker strategy shards the dataset",
			"Train under " + multiWorkerStrategy + ". Keras's fit then shards the dataset, and a loop of your own needs:\n    dataset = strategy.experimental_distribute_dataset(dataset)"
	case input.Source == observe.SourceIterable:
		return "the IterableDataset yields the same samples on each",
			"Have its __iter__ yield only the rank's share:\n    return itertools.islice(samples, torch.distributed.get_rank(), None, torch.distributed.get_world_size())"
	case input.Source == observe.SourceTensors:
		return "each cuts the same batches from its tensors",
			"Keep only the rank's share:\n    rank, ranks = torch.distributed.get_rank(), torch.distributed.get_world_size()\n    inputs, targets = inputs[rank::ranks], targets[rank::ranks]"
	case input.Source == "DistributedSampler":
		return "the DistributedSampler is given the same rank, or one replica, on each", "Leave out its rank and num_replicas, which it takes from the process group:\n" + sampler
	}
	return "the DataLoader has no DistributedSampler", "After init_process_group, give the loader one, in place of shuffle=True:\n" + sampler
}
