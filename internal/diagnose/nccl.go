package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// firstForSlices is the minor number of the first NCCL 2 that runs on MIG slices.
	firstForSlices = 31
	chooseBackend  = "choose the backend by what there is: init_process_group(\"nccl\" if torch.cuda.is_available() else \"gloo\")."
)

var (
	ncclAbsent   = regexp.MustCompile(`only supported with GPUs, no GPUs found|doesn't have NCCL built in|No OpKernel was registered to support Op 'Nccl`)
	ncclSameGPU  = regexp.MustCompile(`Duplicate GPU detected|Multiple Ranks are using the same GPU`)
	ncclError    = regexp.MustCompile(`NCCL error|nccl\w+(Error|Usage)`)
	ncclRelease  = regexp.MustCompile(`NCCL version (2\.(\d+)[.\d]*)`)
	ncclNotBuilt = regexp.MustCompile(`built in`)
)

func ncclUnavailable(f *Facts, first *failure) *Finding {
	finding := &Finding{ID: "nccl-unavailable", Evidence: first.lastWords()}
	absent, hasGPUs := first.says(ncclAbsent) != nil, first.Pod != nil && gpu.IsAsked(&first.Pod.Spec)
	sameGPU := first.says(ncclSameGPU) != nil || first.says(ncclError) != nil && ncclSameGPU.MatchString(first.closing())
	release, minor := ncclOf(first)
	switch {
	case absent && !hasGPUs:
		finding.Message = first.who() + " asked for NCCL, which needs GPUs, and the job has none."
		finding.Fix = fmt.Sprintf("Ask for a GPU with %s, or %s", f.either("--gpus 1", "`nvidia.com/gpu: 1` in resources.limits"), chooseBackend)
	case absent && first.says(ncclNotBuilt) != nil:
		finding.Message, finding.Fix = first.who()+" asked for NCCL, and its PyTorch was built without it.", "Use an image or a package of PyTorch for CUDA."
	case absent:
		finding.Message = first.who() + " asked for NCCL, and its framework sees none of the GPUs that the job has."
		finding.Fix = "Use a build for CUDA that the node's driver supports, and leave CUDA_VISIBLE_DEVICES unset."
	case hasSlices(first.Replica) && minor < firstForSlices && (sameGPU || minor > 0 && first.says(ncclError) != nil):
		finding.Message = fmt.Sprintf("%s runs on a MIG slice, and its NCCL%s is too old for those: that takes 2.%d.", first.who(), release, firstForSlices)
		finding.Fix = fmt.Sprintf("Use init_process_group(\"gloo\"), or whole GPUs; or NCCL 2.%d or later with a CUDA 13 driver and NCCL_MNNVL_ENABLE=0.", firstForSlices)
	case sameGPU && hasSlices(first.Replica):
		finding.Message = first.who() + " shares a GPU with another rank, though on slices of their own, and NCCL refused that."
		finding.Fix = "Set NCCL_MULTI_RANK_GPU_ENABLE=1 and NCCL_MNNVL_ENABLE=0, or use init_process_group(\"gloo\")."
	case sameGPU:
		finding.Message = first.who() + " uses the same GPU as another rank, which NCCL refuses."
		finding.Fix = "Start one process for each GPU, and call torch.cuda.set_device(int(os.environ[\"LOCAL_RANK\"])) first. On a GPU that is shared or sliced, use \"gloo\"."
	default:
		return nil
	}
	return finding
}

// ncclOf returns NCCL's release behind a space, and its minor number. Both are zero if it is not known.
func ncclOf(first *failure) (string, int) {
	texts := []string{first.traceback.text(), first.closing()}
	if first.Report != nil {
		for _, process := range first.Report.Processes {
			texts = append(texts, "NCCL version "+process.Versions["nccl"])
		}
	}
	for _, text := range texts {
		if match := ncclRelease.FindStringSubmatch(text); match != nil {
			minor, _ := strconv.Atoi(match[2])
			return " " + match[1], minor
		}
	}
	return "", 0
}

func hasSlices(r *Replica) bool {
	for name := range r.main().Resources.Limits {
		if gpu.IsSlice(name) {
			return true
		}
	}
	return r.Report != nil && slices.ContainsFunc(r.Report.GPUs, func(device observe.GPU) bool { return device.Slice })
}
