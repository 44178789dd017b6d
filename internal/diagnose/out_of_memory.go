package diagnose

import (
	"fmt"
	"regexp"
	"strings"
)

var allocationRefused = regexp.MustCompile(`MemoryError\b|DefaultCPUAllocator: (can't allocate|not enough) memory|std::bad_alloc|Cannot allocate memory|OOM when allocating.*device:CPU`)

func outOfMemory(f *Facts, first *failure) *Finding {
	limit, peak, killed := first.main().Resources.Limits.Memory().Value(), int64(0), first.Exit != nil && first.Exit.Reason == "OOMKilled"
	if report := first.Report; report != nil && report.Memory != nil {
		limit, peak, killed = max(limit, report.Memory.Limit), report.Memory.Peak, killed || report.Memory.Kills > 0
	}
	finding := &Finding{ID: "out-of-memory"}
	const useLess = "use less: a smaller batch, fewer data loader workers, or data that is read as it is needed."
	switch {
	case first.evicted() && strings.Contains(first.Pod.Status.Message, "memory"):
		finding.Message, finding.Evidence = first.who()+" was evicted, as its node ran out of memory.", quote(first.Pod.Status.Message)
		finding.Fix = "Reserve what it uses with " + f.either("--memory", "resources.requests.memory") + ", or " + useLess
	case killed && limit > 0:
		finding.Message = fmt.Sprintf("%s was killed for using more than its memory limit of %s.", first.who(), size(limit))
		finding.Evidence = "The kernel killed a process of its container (OOMKilled). What is in /dev/shm counts towards the limit."
		finding.Fix = fmt.Sprintf("Raise the limit, as with %s%s, or %s", f.either("--memory ", "resources.limits.memory: "), doubled(limit), useLess)
	case killed:
		finding.Message, finding.Evidence = first.who()+" was killed for want of memory.", "The kernel killed a process of its container (OOMKilled)."
		finding.Fix = "Give it more with " + f.either("--memory", "resources.requests.memory and limits.memory") + ", or " + useLess
	case first.says(allocationRefused) != nil:
		finding.Message, finding.Evidence = first.who()+" asked for more memory at once than the machine has to give.", first.lastWords()
		finding.Fix = "Check the size of what that line makes, or " + useLess
	default:
		return nil
	}
	if peak > 0 {
		finding.Evidence = lines(finding.Evidence, fmt.Sprintf("It was seen to use %s.", size(peak)))
	}
	return finding
}
