package job

import (
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
)

const (
	// MaxPerPodServices is the size up to which a job's pods each get a Service.
	MaxPerPodServices = 64
	// LeadGate holds a pod back until its job's lead has an address. Resolvers
	// cache a miss, so a pod that asks too early may wait long or give up.
	LeadGate = trainyard.Prefix + "lead-has-address"
	// LoopbackHost is every replica's host on one machine.
	LoopbackHost = "127.0.0.1"
)

// Address is where a replica listens.
type Address struct {
	// Host resolves within the job's pods, and Qualified within the cluster.
	Host, Qualified string
	Port            int32
}

// HostPort joins a host and a port.
func HostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

// Locator gives the address of a replica that would like to listen on a port.
type Locator func(replica Replica, port int32) (Address, error)

// Network is how replicas reach each other: the one seam between a cluster and
// a single machine.
type Network interface {
	// Locate gives the address of a replica that would like to listen on a port.
	Locate(job *Job, replica Replica, port int32) (Address, error)
	// Join prepares a new pod to be found and to find the others.
	Join(job *Job, role *Role, pod *corev1.Pod)
	// UsesServices reports whether addresses depend on Services.
	UsesServices() bool
	// OneHost reports whether a job's pods have the same host name and files.
	OneHost(job *Job) bool
	// Agent puts the agent at AgentPath in one of a pod's containers.
	Agent(spec *corev1.PodSpec, container *corev1.Container) error
	// Workspace gives the agent in a container a folder and a way to the file store, and returns where they are.
	Workspace(spec *corev1.PodSpec, container *corev1.Container) cmdline.Spec
	// StepAccess gives a container a way to a run's files, and returns the agent's flags for that.
	StepAccess(spec *corev1.PodSpec, container *corev1.Container, run string) []string
	// Observe gives a main container what it needs to be observed, if that was asked for or is the rule, and reports whether the agent then does so.
	Observe(spec *corev1.PodSpec, main *corev1.Container, asked bool) (bool, error)
}

// Loopback is the network of one machine: one host, and a free port each.
type Loopback struct {
	// Port returns the same free port every time it is asked the same.
	Port func(owner types.UID, name string) (int32, error)
	// Executable is the program that does the agent's work here.
	Executable string
	// Work holds the folders that the agent works in.
	Work string
	// AsProcesses, if set, reports whether a job's pods run outside containers.
	AsProcesses func(*Job) bool
	// Server is where pipelines' steps reach the file store, with the token that RunToken gives for their run.
	Server   string
	RunToken func(run string) string
	// Environments holds the packages that have been installed for processes.
	Environments string
}

// Locate implements Network.
func (l Loopback) Locate(job *Job, replica Replica, wanted int32) (Address, error) {
	port, err := l.Port(job.UID, HostPort(replica.String(), wanted))
	return Address{Host: LoopbackHost, Qualified: LoopbackHost, Port: port}, err
}

// Join implements Network.
func (Loopback) Join(_ *Job, _ *Role, pod *corev1.Pod) { ShareHost(&pod.Spec) }

// UsesServices implements Network.
func (Loopback) UsesServices() bool { return false }

// OneHost implements Network.
func (l Loopback) OneHost(job *Job) bool { return l.AsProcesses != nil && l.AsProcesses(job) }

// ShareHost lets a pod run beside its peers on one machine. All pods are on its
// network anyway; asking for that, or for its ports, would only make the scheduler keep them apart.
func ShareHost(spec *corev1.PodSpec) {
	spec.HostNetwork = false
	for _, container := range spec.Containers {
		for i := range container.Ports {
			container.Ports[i].HostPort = 0
		}
	}
}

// ClusterDNS is the network of a cluster: a DNS name each.
type ClusterDNS struct {
	// Domain is the cluster's, usually "cluster.local".
	Domain string
	// Suffix, if set, follows ".svc" in qualified names.
	Suffix string
	// AgentImage holds the agent.
	AgentImage string
	// ServerURL is where pods reach the file store.
	ServerURL string
	// ObserveAll gives the agent also to manifests that have not asked to be observed.
	ObserveAll bool
}

// Locate implements Network.
func (c ClusterDNS) Locate(job *Job, replica Replica, port int32) (Address, error) {
	host := job.PodName(replica)
	qualified := host
	if !job.HasPodServices() {
		qualified += "." + job.Name
	}
	if job.OneService {
		host = qualified
	}
	qualified += "." + job.Namespace + ".svc"
	if c.Suffix != "" {
		qualified += "." + c.Suffix
	}
	return Address{Host: host, Qualified: qualified, Port: job.fenced(port)}, nil
}

// Join implements Network.
func (c ClusterDNS) Join(job *Job, role *Role, pod *corev1.Pod) {
	spec := &pod.Spec
	if spec.Hostname == "" {
		spec.Hostname = pod.Name
	}
	if spec.Subdomain == "" {
		spec.Subdomain = job.Name
	}
	UseClusterDNS(spec)
	if spec.DNSConfig == nil {
		spec.DNSConfig = &corev1.PodDNSConfig{}
	}
	spec.DNSConfig.Searches = append(spec.DNSConfig.Searches, job.Name+"."+job.Namespace+".svc."+c.Domain)

	// Another scheduler may place a gang only once it sees all of it, and a pod
	// that names its node cannot have a gate.
	if role.NeedsLead && pod.Name != job.PodName(job.Lead) && spec.NodeName == "" && UsesDefaultScheduler(spec) {
		spec.SchedulingGates = append(spec.SchedulingGates, corev1.PodSchedulingGate{Name: LeadGate})
	}
}

// UsesServices implements Network.
func (ClusterDNS) UsesServices() bool { return true }

// OneHost implements Network.
func (ClusterDNS) OneHost(*Job) bool { return false }

// UsesDefaultScheduler reports whether Kubernetes' own scheduler places a pod.
func UsesDefaultScheduler(spec *corev1.PodSpec) bool {
	return spec.SchedulerName == "" || spec.SchedulerName == corev1.DefaultSchedulerName
}

// UseClusterDNS lets a pod on its node's network resolve its peers' names.
func UseClusterDNS(spec *corev1.PodSpec) {
	if spec.HostNetwork && (spec.DNSPolicy == "" || spec.DNSPolicy == corev1.DNSClusterFirst) {
		spec.DNSPolicy = corev1.DNSClusterFirstWithHostNet
	}
}

// release opens the gates once waiting for the lead's address is no more use.
func (p *planner) release() {
	i := slices.IndexFunc(p.members, func(m member) bool { return m.Replica == p.job.Lead })
	if i < 0 || p.members[i].pod == nil || p.members[i].phase == leaving || p.members[i].phase == superseded || p.job.Policy.Suspended {
		return
	}
	lead := p.members[i].pod
	// Behind a gate, pods would be hidden from the autoscaler that the lead waits
	// for. A lead that has a gate of someone else's may be waiting for the others.
	waitsForNode := unschedulable(lead) != nil
	if lead.Status.PodIP == "" && !Ended(lead) && !waitsForNode && len(lead.Spec.SchedulingGates) == 0 {
		return
	}
	for _, m := range p.members {
		if m.phase == pending && slices.Contains(m.pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: LeadGate}) {
			p.Release = append(p.Release, m.pod)
		}
	}
}

// planServices gives the job one Service for all its pods and, while it is
// small, each pod that exists one of its own.
func (p *planner) planServices() {
	if !p.facts.Network.UsesServices() {
		return
	}
	exists, wanted := map[string]bool{}, map[string]bool{p.job.Name: true}
	for _, service := range p.facts.Services {
		exists[service.Name] = true
	}
	if !exists[p.job.Name] {
		p.CreateServices = append(p.CreateServices, HeadlessService(p.job.ChildMeta(p.job.Name), p.job.Selector()))
	}
	for _, m := range p.members {
		name := p.job.PodName(m.Replica)
		wanted[name] = true
		if m.pod != nil && !exists[name] && p.job.HasPodServices() {
			p.CreateServices = append(p.CreateServices, p.job.podService(m))
		}
	}
	for _, service := range p.facts.Services {
		if !wanted[service.Name] {
			p.DeleteServices = append(p.DeleteServices, service)
		}
	}
}

// HeadlessService gives the selected pods their DNS
// names as soon as they have addresses: none is ready until all have met.
func HeadlessService(meta metav1.ObjectMeta, selector map[string]string) *corev1.Service {
	return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		ClusterIP: corev1.ClusterIPNone, Selector: selector, PublishNotReadyAddresses: true,
	}}
}

func (j *Job) podService(m member) *corev1.Service {
	service := HeadlessService(j.childMeta(j.PodName(m.Replica), j.replicaLabels(m.Replica)), j.replicaLabels(m.Replica))
	for _, container := range m.pod.Spec.Containers {
		if container.Name != j.MainContainer(m.role) {
			continue
		}
		for i, port := range container.Ports {
			// A Service, unlike a container, must name its ports and not repeat one.
			if slices.ContainsFunc(service.Spec.Ports, func(have corev1.ServicePort) bool {
				return have.Port == port.ContainerPort && have.Protocol == port.Protocol
			}) {
				continue
			}
			if port.Name == "" {
				port.Name = "unnamed-" + strconv.Itoa(i)
			}
			service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
				Name: port.Name, Protocol: port.Protocol, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort),
			})
		}
	}
	return service
}
