package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/placement"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

// scalingTime is how long an autoscaler may take to bring a node with its drivers.
const scalingTime = 15 * time.Minute

// explainRoom words what a job lacks. What no wait can mend comes first. It is nil if the nodes show nothing in the way.
func explainRoom(f *Facts) *Finding {
	var lasting, passing *Finding
	for _, want := range f.Room.Wants {
		lasting = cmp.Or(lasting, driverless(want), barred(f, want), tooLarge(f, want))
		passing = cmp.Or(passing, full(f, want))
	}
	finding := cmp.Or(lasting, shortOfQuota(f), passing)
	if finding != nil && f.Room.Autoscaled && f.Room.Wait != queue.QuotaTooSmall && f.Now.Sub(f.Room.Since) < scalingTime {
		finding.Severity, finding.Fix = Info, "The cluster's autoscaler may be adding nodes, which takes some minutes. If none comes: "+finding.Fix
	}
	return finding
}

func shortOfQuota(f *Facts) *Finding {
	if len(f.Room.Quotas) == 0 {
		return nil
	}
	short := f.Room.Quotas[0]
	needed, left := amount.Amount{Name: short.Resource, Value: short.Needed}, amount.Amount{Name: short.Resource, Value: short.Available}
	finding := &Finding{
		Severity: Info, Message: fmt.Sprintf("The job waits for the quota %s of namespace %s.", short.Quota, f.Job.Namespace),
		Evidence: fmt.Sprintf("It needs %s, and %s is left.", needed, left), Fix: "It starts once other pods in the namespace end. To start sooner, end some or ask for less.",
	}
	if f.Room.Wait == queue.QuotaTooSmall {
		finding.Severity, finding.Message = Error, fmt.Sprintf("The job needs more than the whole quota %s of namespace %s.", short.Quota, f.Job.Namespace)
		finding.Evidence, finding.Fix = fmt.Sprintf("It needs %s, and the quota allows %s.", needed, left), "Ask for less or for fewer workers, or have the quota raised."
	}
	return finding
}

// lacking is a resource of which even empty nodes have too little, or nil.
func lacking(want placement.Want) *placement.Supply {
	if i := slices.IndexFunc(want.Supplies, func(s placement.Supply) bool { return s.FitEmpty < want.Pods }); i >= 0 {
		return &want.Supplies[i]
	}
	return nil
}

func driverless(want placement.Want) *Finding {
	if len(want.Driverless) == 0 || !slices.ContainsFunc(want.Supplies, func(s placement.Supply) bool { return gpu.IsDevice(s.Resource) && s.FitEmpty < want.Pods }) {
		return nil
	}
	return &Finding{
		Severity: Error, Message: "The job needs GPUs, and a node that has some does not offer them: it lacks NVIDIA's driver or device plugin.",
		Evidence: lines(lines(want.Driverless...), describeBars(want)),
		Fix: "Install both, as NVIDIA's GPU Operator does. On GKE, give the node pool a driver: " +
			"gcloud container node-pools update POOL --accelerator type=TYPE,count=COUNT,gpu-driver-version=default. A new node needs some minutes.",
	}
}

// barred is for pods that would fit nodes which they may not go to.
func barred(f *Facts, want placement.Want) *Finding {
	if len(want.Bars) == 0 || want.Nodes > 0 && (lacking(want) == nil || want.Bars[0].Suitable == 0) {
		return nil
	}
	bar, finding := want.Bars[0], &Finding{Severity: Error, Evidence: describeBars(want)}
	if short := lacking(want); want.Nodes > 0 {
		finding.Evidence = lines(describeSupply(want, *short), finding.Evidence)
	}
	var cause string
	switch bar.Kind {
	case placement.NodeName:
		cause, finding.Fix = "they ask for the node "+bar.What, "Remove nodeName, or name a node that exists."
	case placement.Selector:
		cause, finding.Fix = "they select the label "+bar.What, "Correct or remove that entry of nodeSelector, or add such a node."
	case placement.Affinity:
		cause, finding.Fix = "their node affinity rules the nodes out", "Loosen "+f.either("--gpus (trainyard gpus lists what there is)", "affinity.nodeAffinity")+", or add such a node."
	case placement.Down:
		cause, finding.Fix = "the nodes that suit them are down", "Bring those back; `kubectl get nodes` shows which."
	case placement.Cordon:
		cause, finding.Fix = "the nodes that suit them are cordoned", "Wait for their maintenance, or have them opened with `kubectl uncordon`."
	case placement.Taint:
		key, _, _ := strings.Cut(strings.ReplaceAll(bar.What, "=", ":"), ":")
		cause = "they do not tolerate the taint " + bar.What
		finding.Fix = fmt.Sprintf("If those nodes are meant for this job, add `tolerations: [{key: %s, operator: Exists}]` to its pods%s.", key, f.either(", in the manifest that --dry-run prints", ""))
	}
	finding.Message = "No node takes the job's pods: " + cause + "."
	if f.Job.Local && bar.Kind == placement.Selector {
		finding.Fix = "Run it with --fit, which drops the selectors that this machine lacks."
	}
	return finding
}

func describeBars(want placement.Want) string {
	var all []string
	for _, bar := range want.Bars {
		text := plural(bar.Nodes, "node") + ": " + map[placement.BarKind]string{
			placement.NodeName: "not named ", placement.Selector: "no label ", placement.Affinity: "outside the node affinity",
			placement.Down: "not ready", placement.Cordon: "cordoned", placement.Taint: "tainted ",
		}[bar.Kind] + bar.What
		if len(bar.Instead) > 0 {
			text += ", but " + strings.Join(bar.Instead, " or ")
		}
		all = append(all, text)
	}
	return lines(all...)
}

func tooLarge(f *Facts, want placement.Want) *Finding {
	short := lacking(want)
	if short == nil && want.Alone && want.Nodes < want.Pods {
		return &Finding{
			Severity: Error, Message: fmt.Sprintf("The job's %s need a node each, and %d can take them.", plural(want.Pods, "pod"), want.Nodes), Evidence: describeBars(want),
			Fix: "Use fewer workers, or remove the host ports or the anti-affinity that keep them apart.",
		}
	} else if short == nil {
		return nil
	}
	each := amount.Amount{Name: short.Resource, Value: short.Each}
	finding := &Finding{
		Severity: Error, Evidence: lines(describeSupply(want, *short), describeBars(want)),
		Message: fmt.Sprintf("The job needs %s for each of %s, and even empty nodes hold only %d of them.", each, plural(want.Pods, "pod"), short.FitEmpty),
		Fix:     "Use fewer workers, or ask for less with " + requestField(f, short.Resource) + ".",
	}
	switch largest := (amount.Amount{Name: short.Resource, Value: short.Largest}).Quantity(); {
	case short.Largest == 0:
		finding.Message = fmt.Sprintf("The job needs %s, and no node that it may go to has any.", short.Resource)
		finding.Fix = "Ask for what there is (trainyard gpus lists the GPUs and slices)" + f.either(".", ", or on one machine run it with --fit.")
	case short.FitEmpty == 0:
		finding.Message = fmt.Sprintf("A pod of the job needs %s, which is more than any node has.", each)
		finding.Fix = fmt.Sprintf("Ask for less than %s with %s, and for more workers if need be.", &largest, requestField(f, short.Resource))
	}
	return finding
}

func full(f *Facts, want placement.Want) *Finding {
	i := slices.IndexFunc(want.Supplies, func(s placement.Supply) bool { return s.Fit < want.Pods })
	if i < 0 {
		return nil
	}
	short := want.Supplies[i]
	var holders []string
	for _, holder := range short.Holders {
		holders = append(holders, fmt.Sprintf("%s (%s)", holder.Name, quantity(short.Resource, holder.Amount)))
	}
	finding := &Finding{
		Severity: Warning, Evidence: lines(describeSupply(want, short), "The most is reserved by "+list(holders)+".", describeBars(want)),
		Message: fmt.Sprintf("The job needs %s for %s, and other pods have reserved too much of that.",
			amount.Amount{Name: short.Resource, Value: short.Each}, verb(want.Pods, "its pod", fmt.Sprintf("each of %d pods", want.Pods))),
		Fix: "It starts once they end. To start sooner, end some or ask for less with " + requestField(f, short.Resource) + ".",
	}
	switch {
	case short.Used != nil && *short.Used < short.Requested/2:
		finding.Message += " The nodes are full though largely idle, because pods are placed by what they request and not by what they use."
		finding.Fix = "Have those pods' requests lowered to what they use, or ask for less with " + requestField(f, short.Resource) + "."
	case short.Used == nil && f.Room.Unmeasured != "" && !amount.IsDevice(short.Resource):
		finding.Evidence = lines(finding.Evidence, "Pods are placed by what they request, so the nodes may be idle all the same. Their real use is not known: "+sentence(f.Room.Unmeasured))
	}
	if f.Room.Wait == queue.NoRoom || f.Room.Wait == queue.MakingRoom {
		finding.Severity = Info
	}
	return finding
}

func describeSupply(want placement.Want, s placement.Supply) string {
	text := fmt.Sprintf("%s that it may go to %s %s %s, at most %s on one. Pods have requested %s", plural(want.Nodes, "node"), verb(want.Nodes, "has", "have"),
		quantity(s.Resource, s.Total), s.Resource, quantity(s.Resource, s.Largest), quantity(s.Resource, s.Requested))
	if s.Used != nil {
		text += fmt.Sprintf(", and %s is really used", quantity(s.Resource, *s.Used))
	}
	return text + "."
}

func quantity(name corev1.ResourceName, value int64) string {
	switch name {
	case corev1.ResourceCPU:
		return fmt.Sprintf("%.10g", float64(value)/1000)
	case corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return size(value)
	}
	return fmt.Sprint(value)
}

func requestField(f *Facts, name corev1.ResourceName) string {
	switch {
	case name == corev1.ResourcePods:
		return f.either("--workers", "replicas")
	case amount.IsDevice(name):
		return f.either("--gpus", "resources.limits")
	case name == corev1.ResourceCPU:
		return f.either("--cpus", "resources.requests.cpu")
	}
	return f.either("--memory", "resources.requests."+string(name))
}
