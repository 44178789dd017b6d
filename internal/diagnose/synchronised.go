package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	notSynchronised = "workers-not-synchronised"

	wrapInDDP = "    model = torch.nn.parallel.DistributedDataParallel(model)"
	inScope   = "    with strategy.scope():\n        model = ...  # build and compile it here"
)

func workersNotSynchronised(f *Facts) Diagnosis {
	c := f.cohort()
	if len(c) == 0 || !f.watched(c, briefly) {
		if finding := mirroredAhead(f); finding != nil {
			return found(*finding)
		} else if doubt := tasksApart(f); doubt != "" {
			return unknown(notSynchronised, doubt)
		} else if len(c) == 0 {
			return stepsUnseen(f)
		}
		return tooFewSteps(f, c)
	}
	if c.inIslands() {
		return found(islands(f, c))
	}
	for _, r := range c {
		if alone, doubt := r.alone(); doubt != "" {
			return unknown(notSynchronised, fmt.Sprintf("Whether %s shares its gradients cannot be told: %s.", r, doubt))
		} else if !alone {
			return Diagnosis{}
		}
	}
	mayAverage := func(r rank) bool { return r.groupSize() > 1 && r.Training.Wrapper == "" }
	if slices.ContainsFunc(c, mayAverage) && !f.watched(c, atLength) {
		return unknown(notSynchronised, "The ranks have exchanged no gradients so far, but have a group and may yet average their weights.")
	}
	cause, fix := whyAlone(c[0])
	return found(Finding{
		ID: notSynchronised, Severity: Warning, Fix: fix, Evidence: c.describe(rank.describeTraffic),
		Message: fmt.Sprintf("Each of %d workers trains a model of its own, and none learns from the others: %s.", len(c), cause),
	})
}

func whyAlone(r rank) (cause, fix string) {
	const multiWorker = "    strategy = tf.distribute." + multiWorkerStrategy + "()\n" + inScope
	switch wrapper := r.Training.Wrapper; {
	case r.tensorFlow() && r.groupSize() > 1:
		return "the model is built or trained outside the " + r.backend(),
			"Build the model in that strategy's scope, and in a loop of your own call the step through strategy.run:\n" + inScope
	case r.tensorFlow() && r.backend() == multiWorkerStrategy:
		return "each one's " + multiWorkerStrategy + " knows of no other worker", "Leave TF_CONFIG as the job sets it, and give the strategy no cluster resolver:\n" + multiWorker
	case r.tensorFlow() && wrapper != "":
		return wrapper + " uses the devices of one machine only, and ignores TF_CONFIG", "Replace " + wrapper + ", at the start of the program:\n" + multiWorker + keras3Hint(r)
	case r.tensorFlow():
		return "the model is trained under no distribution strategy", "Make a strategy at the start of the program:\n" + multiWorker + keras3Hint(r)
	case r.Group == nil:
		return "none has joined a process group", "Join the group and wrap the model:\n    torch.distributed.init_process_group()\n" + wrapInDDP + lightningHint(r)
	case r.groupSize() == 1:
		return "each has made a process group of one", "Let PyTorch take the rank and the world size from the job, and start torchrun without --standalone or --nnodes:\n    torch.distributed.init_process_group()" + lightningHint(r)
	case wrapper != "":
		return "the model is wrapped in " + wrapper + ", but the steps go around the wrapper",
			"Call the wrapper itself, not its .module or the model that it was made from, and end each step outside no_sync():\n" + wrapInDDP + "\n    loss = criterion(model(inputs), targets)"
	}
	return "they have joined a process group, but no gradients go through it", "Wrap the model after init_process_group, and train through the wrapper:\n" + wrapInDDP
}

func keras3Hint(r rank) string {
	if !strings.HasPrefix(r.Versions["keras"], "3.") || r.Versions["tf_keras"] != "" {
		return ""
	}
	return "\nKeras 3's fit does not work under that strategy. " + keras3Fix
}

func lightningHint(r rank) string {
	if r.Versions["lightning"] == "" && r.Versions["pytorch_lightning"] == "" {
		return ""
	}
	return "\nWith Lightning, this does it all:\n    Trainer(strategy=\"ddp\", devices=PROCESSES_PER_WORKER, num_nodes=WORKERS)"
}

func (r rank) describeTraffic() string {
	t := r.traffic()
	text := fmt.Sprintf("in %.0f steps of a %s model it ", t.steps, size(int64(t.model)))
	switch {
	case t.sent >= 0 && r.groupSize() > 1 && !r.tensorFlow():
		text += fmt.Sprintf("sent %s over TCP and began %s carrying %s", size(t.sent), plural(int(t.Calls), "collective"), size(t.Bytes))
	case t.sent >= 0:
		text += fmt.Sprintf("sent %s over TCP", size(t.sent))
	default:
		text += fmt.Sprintf("began %s carrying %s", plural(int(t.Calls), "collective"), size(t.Bytes))
	}
	return text + fmt.Sprintf("; sharing gradients would take about %s", size(int64(t.model*t.steps)))
}

// inIslands reports whether the ranks of each replica have made a group of their own.
func (c cohort) inIslands() bool {
	return c.replicas() > 1 && c.every(func(r rank) bool {
		beside := slices.DeleteFunc(slices.Clone(c), func(other rank) bool { return other.replica != r.replica })
		return r.replica.Role != "" && r.groupSize() > 1 && r.groupSize() == len(beside) && len(r.Training.Channels) == 0
	})
}

func islands(f *Facts, c cohort) Finding {
	return Finding{
		ID: notSynchronised, Severity: Warning,
		Message: fmt.Sprintf("Each of %d replicas trains a model of its own: its ranks have made a process group among themselves.", c.replicas()),
		Evidence: c.describe(func(r rank) string {
			return fmt.Sprintf("its group has %d ranks, all in %s, of the %d that train", r.groupSize(), r.replica.Name, len(c))
		}),
		Fix: f.either("Let trainyard start the ranks, and have the script only join them:\n    trainyard run SCRIPT --workers N --processes N",
			"Start torchrun without --standalone and --nnodes, so that it takes the other replicas from the job:\n    torchrun --nproc-per-node N SCRIPT") + lightningHint(c[0]),
	}
}

func tooFewSteps(f *Facts, c cohort) Diagnosis {
	reason := "The ranks have not trained for long enough yet."
	if f.Job.Ended {
		reason = fmt.Sprintf("Not all of %s took the %d steps that a verdict needs.", list(rankNames(c)), fewestSteps)
	}
	return Diagnosis{Unknown: []Unknown{{IDs: []string{notSynchronised, notSharded}, Reason: reason}}}
}

// workers counts the replicas whose role is to train together.
func (f *Facts) workers() int {
	return len(slices.DeleteFunc(slices.Clone(f.Replicas), func(r Replica) bool { return slices.Contains([]string{"", "evaluator", "ps", "launcher"}, r.Role) }))
}

// mirroredAhead is for a worker that has trained before the others began, and may have ended the job by that.
// Under any other strategy or none, its peers may be there for something else.
func mirroredAhead(f *Facts) *Finding {
	for _, r := range f.ranks() {
		if f.workers() < 2 || r.Training == nil || r.Training.Wrapper != "MirroredStrategy" || r.replica.Role == "evaluator" || len(r.Progress) == 0 || !f.watched(cohort{r}, briefly) {
			continue
		}
		if alone, _ := r.alone(); alone {
			cause, fix := whyAlone(r)
			return &Finding{
				ID: notSynchronised, Severity: Warning, Fix: fix, Evidence: cohort{r}.describe(rank.describeTraffic),
				Message: fmt.Sprintf("%s trains a model of its own, without waiting for the others of the %d workers: %s.", r, f.workers(), cause),
			}
		}
	}
	return nil
}

// tasksApart tells of a plain Job's tasks that each train alone, which only their author can judge.
func tasksApart(f *Facts) string {
	apart := cohort(slices.DeleteFunc(f.ranks(), func(r rank) bool { return r.Training == nil || !f.mayWorkApart(r) }))
	if apart.replicas() < 2 {
		return ""
	}
	return fmt.Sprintf("Each of %d tasks trains without a group, which in a plain Job may be meant. If they are to train one model, "+
		"add the annotation trainyard.dev/restart-group: \"true\", and they are judged as workers.", apart.replicas())
}

// stepsUnseen owns up to workers that may have trained in a way that the hook does not follow, or not at all.
func stepsUnseen(f *Facts) Diagnosis {
	reason := ""
	for _, r := range f.ranks() {
		if f.workers() < 2 || r.replica.Role == "evaluator" {
			continue
		}
		if r.Training != nil {
			reason = fmt.Sprintf("Only %s has been seen to train, of %d workers.", r.replica.Name, f.workers())
			break
		}
		if r.Versions["torch"] != "" || r.Versions["tensorflow"] != "" {
			reason = cmp.Or(reason, "No training step has been seen. Those of torch.optim and of TensorFlow's GradientTape are, but not under a parameter server.")
		}
		for _, framework := range []string{"jax", "paddle", "mxnet", "xgboost"} {
			if r.Versions[framework] != "" {
				reason = fmt.Sprintf("%s uses %s, and only the steps of PyTorch and TensorFlow are observed.", r, framework)
			}
		}
	}
	if reason == "" {
		return Diagnosis{}
	}
	return Diagnosis{Unknown: []Unknown{{IDs: []string{notSynchronised, notSharded}, Reason: reason}}}
}
