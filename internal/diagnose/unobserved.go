package diagnose

import (
	"cmp"
	"fmt"
)

// unobserved says what could not be looked for, so that no finding does not pass for no fault.
func unobserved(f *Facts) Diagnosis {
	if f.Job.Ended && f.origin() != nil && !f.Job.Succeeded { // the failure is what there is to know
		return Diagnosis{}
	}
	var unseen, unhooked []string
	for _, r := range f.Replicas {
		switch {
		case !r.running() && r.Exit == nil && r.Pod != nil:
		case r.Report == nil:
			unseen = append(unseen, r.title())
		case len(r.Report.Processes) == 0 && r.Role != "launcher":
			unhooked = append(unhooked, r.title())
		}
	}
	ids := []string{"loss-not-finite", "hang"}
	if len(f.Replicas) > 1 {
		ids = append([]string{"workers-not-synchronised", "data-not-sharded"}, ids...)
	}
	switch {
	case len(unseen) > 0:
		return Diagnosis{Unknown: []Unknown{{
			IDs:    append(ids, "cpu-throttled", "gpu-idle"),
			Reason: fmt.Sprintf("%s %s not observed: %s", list(unseen), verb(len(unseen), "was", "were"), cmp.Or(f.Unobserved, "no report has arrived.")),
		}}}
	case len(unhooked) > 0:
		return Diagnosis{Unknown: []Unknown{{
			IDs:    ids,
			Reason: fmt.Sprintf("No Python was seen at work in %s. The hook misses one that runs with -I, -E or -S, or whose start-up script replaces PYTHONPATH.", list(unhooked)),
		}}}
	}
	return Diagnosis{}
}
