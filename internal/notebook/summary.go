package notebook

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// State is where a notebook stands.
type State string

// The states.
const (
	Starting State = "Starting"
	Running  State = "Running"
	Stopping State = "Stopping"
	Stopped  State = "Stopped"
)

// unattendedAfter is how long a controller may take to notice a notebook.
const unattendedAfter = 15 * time.Second

// Summary is a notebook as the commands show it. Its JSON form is a promise.
type Summary struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	State     State  `json:"state"`
	Message   string `json:"message"`
	// Findings say why it cannot start, or what is wrong with one that runs.
	Findings []diagnose.Finding `json:"findings"`
	// Image is empty for a process on this machine.
	Image string `json:"image"`
	// These are as the flags take them. CPUs and Memory are what is reserved.
	CPUs        string   `json:"cpus"`
	Memory      string   `json:"memory"`
	GPUs        string   `json:"gpus"`
	NodePool    string   `json:"nodePool"`
	IdleTimeout string   `json:"idleTimeout"`
	Tolerations []string `json:"tolerations"`
	// Home is the claim or the folder that holds its files, if any does.
	Home         string       `json:"home"`
	Node         string       `json:"node"`
	CreatedAt    metav1.Time  `json:"createdAt"`
	LastActivity *metav1.Time `json:"lastActivity"`
	// URL is set where something serves it.
	URL string `json:"url,omitempty"`
}

// Summarize says where a notebook stands. Its pod may be nil.
func (n Notebook) Summarize(pod *corev1.Pod, now time.Time) Summary {
	s := Summary{
		Name: n.Name, Namespace: n.Namespace, State: Starting, Findings: []diagnose.Finding{}, Image: n.Server().Image, CreatedAt: n.CreationTimestamp,
		CPUs: n.reserved(corev1.ResourceCPU), Memory: n.reserved(corev1.ResourceMemory), GPUs: n.gpus(),
		NodePool: n.Annotations[trainyard.NodePool], IdleTimeout: n.Annotations[trainyard.IdleTimeout], Tolerations: n.tolerations(),
	}
	if home := n.homeVolume(); home.HostPath != nil {
		s.Home = home.HostPath.Path
	} else {
		s.Home = n.HomeClaim()
	}
	if at := n.LastActivity(); !at.IsZero() {
		s.LastActivity = &metav1.Time{Time: at}
	}
	if pod != nil {
		s.Node = pod.Spec.NodeName
	}
	switch leaving := n.Stopped() || n.DeletionTimestamp != nil; {
	case leaving && pod != nil:
		s.State = Stopping
	case leaving:
		if s.State = Stopped; n.Annotations[trainyard.Culled] != "" && n.Annotations[trainyard.Culled] == n.Annotations[kubeflowv1.NotebookStopped] {
			s.Message = "it was stopped for being idle"
		}
		return s
	case n.Serving(pod):
		s.State, s.Findings = Running, n.warnings(pod)
	case pod != nil && pod.Annotations[trainyard.NotebookDigest] == "":
		if s.Message = "another controller runs it, so use Kubeflow's dashboard for it"; job.Ready(pod) {
			s.State = Running
		}
	default:
		s.Message, s.Findings = n.progress(pod, now)
	}
	if blocked := n.Blocked(); blocked != "" && s.State != Stopping {
		s.Findings = append(s.Findings, diagnose.Finding{
			ID: "cannot-start", Severity: diagnose.Error, Message: "The notebook cannot run as it is.", Evidence: blocked,
			Fix: "Correct what that names; for a quota, ask for less or free some. It is tried again by itself.",
		})
	}
	return s
}

func (n Notebook) reserved(name corev1.ResourceName) string {
	for _, list := range []corev1.ResourceList{n.Server().Resources.Requests, n.Server().Resources.Limits} {
		if quantity, has := list[name]; has {
			return quantity.String()
		}
	}
	return ""
}

func (n Notebook) gpus() string {
	for name, count := range gpu.Needs(&n.Spec.Template.Spec) {
		request := gpu.Request{Count: count}
		if asked, err := gpu.ParseRequest(n.Annotations[trainyard.GPUs]); err == nil {
			request.Model = asked.Model
		} else if gpu.IsSlice(name) {
			_, request.Model, _ = strings.Cut(string(name), "/")
		}
		return request.String()
	}
	return ""
}

// tolerations leaves out the one that comes with GPUs.
func (n Notebook) tolerations() []string {
	words := []string{}
	for _, toleration := range n.Spec.Template.Spec.Tolerations {
		word := toleration.Key
		if toleration.Operator != corev1.TolerationOpExists {
			word += "=" + toleration.Value
		}
		if toleration != gpu.Toleration || n.gpus() == "" {
			words = append(words, strings.TrimSuffix(word+":"+string(toleration.Effect), ":"))
		}
	}
	return words
}

func (n Notebook) progress(pod *corev1.Pod, now time.Time) (string, []diagnose.Finding) {
	none := []diagnose.Finding{}
	switch {
	case pod == nil && n.Status.Conditions == nil && now.Sub(n.CreationTimestamp.Time) > unattendedAfter:
		return "", []diagnose.Finding{{
			ID: "cannot-start", Severity: diagnose.Error, Message: "No controller has taken the notebook up.", Fix: "Check that this release of Trainyard is installed, and runs.",
		}}
	case pod == nil:
		return "making its pod", none
	case pod.DeletionTimestamp != nil || !n.Current(pod):
		return "ending its earlier pod", none
	case pod.Spec.NodeName == "":
		return "waiting for a node and its volumes", none
	}
	server := serverStatus(pod)
	if exit := cmp.Or(server.State.Terminated, server.LastTerminationState.Terminated); exit != nil && (server.State.Running == nil || server.RestartCount > 1) {
		return "its server has ended, and is started again", []diagnose.Finding{ended(exit, diagnose.Error)}
	} else if server.State.Running == nil {
		return "getting its image and volumes ready", none
	} else if n.UsesAgent() {
		return "starting JupyterLab, which is first installed if Python lacks it", none
	}
	return fmt.Sprintf("waiting for its server to listen on port %d", PortOf(&pod.Spec)), none
}

func ended(exit *corev1.ContainerStateTerminated, severity diagnose.Severity) diagnose.Finding {
	if exit.Reason == "OOMKilled" {
		return diagnose.Finding{
			ID: "out-of-memory", Severity: severity, Message: "The notebook ran out of memory, which ended its kernels.", Fix: "Give it more with: trainyard notebook resize NAME --memory SIZE",
		}
	}
	if exit.ExitCode == 0 { // as after Shut Down in Jupyter's menu
		severity = diagnose.Info
	}
	return diagnose.Finding{
		ID: "server-ended", Severity: severity, Message: fmt.Sprintf("The notebook's server ended with code %d.", exit.ExitCode), Evidence: strings.TrimSpace(exit.Message),
		Fix: "Correct what it says, or choose another --image. To have it stay down, use: trainyard notebook stop NAME",
	}
}

func (n Notebook) warnings(pod *corev1.Pod) []diagnose.Finding {
	findings := []diagnose.Finding{}
	if exit := serverStatus(pod).LastTerminationState.Terminated; exit != nil && exit.Reason == "OOMKilled" {
		findings = append(findings, ended(exit, diagnose.Warning))
	}
	if guard := n.condition(kubeflowv1.NotebookGuarded); guard != nil && guard.Status == string(corev1.ConditionFalse) {
		findings = append(findings, diagnose.Finding{
			ID: "unguarded", Severity: diagnose.Warning, Message: guard.Message,
			Fix: "On a cluster, check that the network enforces NetworkPolicies, as the notebook's keeps other pods out. Otherwise give the server a password.",
		})
	}
	return findings
}

// Waits reports whether its pod, which may be nil, has yet to get a node, a volume or an image.
func (n Notebook) Waits(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && n.Current(pod) && (job.Starting(pod) || job.ObstacleOf(pod) != nil)
}
