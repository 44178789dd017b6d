package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/gpu/smi"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/script"
)

// offers asks the target what it has. This machine looks anew, and updates its Node.
func (a *app) offers(ctx context.Context) (inventory gpu.Inventory, err error) {
	if err = a.connect(ctx); err == nil {
		err = a.target.Report(ctx, a.namespace, gpu.OffersReport, &inventory)
	}
	return inventory, err
}

// resolveGPUs matches --gpus with what the target has. A dry run starts no local mode for that.
func (s *scriptOrder) resolveGPUs(ctx context.Context) error {
	request, fits := s.job.GPUs.Request(), s.options.fit && s.isLocal()
	if request.Count == 0 || s.isLocal() && s.options.dryRun && !fits {
		return nil
	}
	inventory, err := s.offers(ctx)
	if err != nil && (s.isLocal() || ctx.Err() != nil) {
		return err
	} else if err != nil {
		s.sayf("warning: --gpus is not checked against the cluster's nodes: %v", err)
		return nil
	}
	placement, err := gpu.Resolve(request, inventory)
	if err == nil && s.isLocal() && placement.Room < s.job.Workers {
		err = fmt.Errorf("%d workers with --gpus %s each are more than this machine holds. It has:\n%s", s.job.Workers, request, inventory.Describe())
	}
	switch {
	case err != nil && fits:
		// Dropped later, they would still decide how many ranks there are.
		s.sayf("warning: %v\n--fit dropped --gpus.", err)
		s.job.GPUs = script.GPUs{}
		return nil
	case err != nil && s.isLocal():
		return fmt.Errorf("%w\nAdd --fit to run without GPUs, or --context to run on a cluster", err)
	case err != nil:
		return err
	case placement.Warning != "":
		s.say("warning: " + placement.Warning)
	}
	s.job.GPUs.Placement, s.resolved = &placement, true
	if request.Profile() != "" && request.Count > 1 {
		s.say("warning: before NVIDIA's driver R570 a process sees only one slice, so ranks that torchrun or your own launcher starts would share it. More --workers with one slice each always works.")
	}
	return nil
}

// lookForGPUs has this machine's Node up to date if the file's jobs ask for a GPU.
func (a *app) lookForGPUs(ctx context.Context, file *manifest.File) (notes []string, err error) {
	if !asksForGPUs(file) {
		return nil, nil
	}
	inventory, err := a.offers(ctx)
	return inventory.Notes, err
}

func asksForGPUs(file *manifest.File) bool {
	return slices.ContainsFunc(file.Samples(), func(object *manifest.Object) bool {
		groups, _ := object.Templates() // fitting reports that
		return slices.ContainsFunc(groups, func(group fit.Group) bool { return gpu.IsAsked(group.Spec) })
	})
}

// explainGPUs keeps a job from training on the CPU, or on another GPU than expected, unnoticed.
func (a *app) explainGPUs(job *order, o *runOptions) {
	if smi.Find() == "" {
		return
	}
	_, narrowed := os.LookupEnv(gpu.VisibleVariable)
	switch asks := asksForGPUs(job.file); {
	case asks && narrowed:
		a.sayf("%s counts only when local mode starts; the job gets whichever of its devices are free. See: trainyard gpus", gpu.VisibleVariable)
	case asks || o.script.gpus.Changed:
	case job.generated && o.again == "":
		a.say("warning: the job sees no GPU, as it asks for none. Add --gpus 1, or --gpus 0 if that is meant. See: trainyard gpus")
	default:
		a.sayf("warning: the job sees no GPU, as it asks for none under resources.limits, such as %s: 1. See: trainyard gpus", gpu.Whole)
	}
}
