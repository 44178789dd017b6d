package diagnose

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	gpuFull = regexp.MustCompile(`(?i)CUDA (error: )?out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|CUBLAS_STATUS_ALLOC_FAILED|` +
		`OOM when allocating.*(device:GPU|GPU_\d+_bfc)|RESOURCE_EXHAUSTED: Out of memory|Out of memory error on GPU`)
	// Some releases of PyTorch misspell the word.
	gpuCapacity = regexp.MustCompile(`total capaci?ty of ([\d.]+ \w+)|([\d.]+ \w+) total capacity`)
	gpuRequest  = regexp.MustCompile(`Tried to allocate ([\d.]+ \w+)`)
)

func cudaOutOfMemory(f *Facts, first *failure) *Finding {
	// TensorFlow tells of the memory far down a long message.
	if first.says(gpuFull) == nil && (!strings.Contains(first.traceback.text(), "ResourceExhaustedError") || !gpuFull.MatchString(first.closing())) {
		return nil
	}
	message, capacity := first.who()+" ran out of GPU memory", ""
	if match := first.says(gpuCapacity); match != nil {
		capacity = match[1] + match[2]
	} else if report := first.Report; report != nil && len(report.GPUs) > 0 && report.GPUs[0].Memory.Limit > 0 {
		capacity = size(report.GPUs[0].Memory.Limit)
	}
	if capacity != "" {
		message += ", of which its device has " + capacity
	}
	if match := first.says(gpuRequest); match != nil {
		message += ", when it asked for another " + match[1]
	}
	return &Finding{
		ID: "cuda-out-of-memory", Message: message + ".", Evidence: first.lastWords(),
		Fix: fmt.Sprintf("Halve the batch of each worker, and accumulate gradients to keep the total; or use mixed precision; or ask for a larger GPU or slice with %s "+
			"(trainyard gpus lists them). More workers do not help by themselves, as each holds the whole model.", f.either("--gpus", "resources.limits and a nodeSelector")),
	}
}
