package notebook

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/settings"
)

const (
	// ownFolder holds the extension and the credentials. The extension knows it too.
	ownFolder = "/trainyard-notebook"
	// PipelinesTokenKey and KubeconfigKey name files in that folder.
	PipelinesTokenKey = "pipelines-token"
	KubeconfigKey     = "kubeconfig"

	configVariable = "JUPYTER_CONFIG_PATH"
	jovyan         = 1000
	usersGroup     = 100
)

// Site is what a notebook's pod needs to know of where it runs.
type Site struct {
	Network job.Network
	// Pipelines is the URL of the server for Kubeflow's pipelines client.
	Pipelines string
	// Account is the pod's service account.
	Account string
	// HostPort is set on one machine: the port that is the notebook's own there.
	HostPort int32
}

func (s Site) isMachine() bool { return s.HostPort != 0 }

// Selector finds the pod.
func (n Notebook) Selector() map[string]string {
	return map[string]string{"statefulset": n.Name, kubeflowv1.NotebookNameLabel: n.Name}
}

// pod is the notebook's own spec with Kubeflow's defaults, and what guards the server and lets it submit work.
func (n Notebook) pod(site Site) (corev1.PodTemplateSpec, error) {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(n.Labels, n.Selector()), Annotations: n.podAnnotations()},
		Spec:       *n.Spec.Template.Spec.DeepCopy(),
	}
	spec := &template.Spec
	server := &spec.Containers[0]
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = site.Account, ""
	if spec.SecurityContext == nil {
		spec.SecurityContext = sharedWithUsers()
	}
	if len(server.Ports) == 0 {
		server.Ports = []corev1.ContainerPort{{Name: "notebook-port", ContainerPort: defaultPort}}
	}
	if site.isMachine() {
		if job.ShareHost(spec); n.IsJupyter() {
			job.MovePort(server, server.Ports[0].ContainerPort, site.HostPort)
		}
	}
	if server.StartupProbe == nil && server.ReadinessProbe == nil {
		listens := corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(PortOf(spec))}}
		server.StartupProbe = &corev1.Probe{ProbeHandler: listens, PeriodSeconds: 1, FailureThreshold: math.MaxInt32}
	}
	server.TerminationMessagePolicy = cmp.Or(server.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	n.equip(spec, server, site)
	if n.UsesAgent() {
		return template, site.Network.Agent(spec, server)
	}
	server.WorkingDir = cmp.Or(server.WorkingDir, HomePath)
	return template, nil
}

// sharedWithUsers lets any user write to the home. By default every start would walk all of it.
func sharedWithUsers() *corev1.PodSecurityContext {
	return &corev1.PodSecurityContext{FSGroup: new(int64(usersGroup)), FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch)}
}

// UsesAgent reports whether the agent starts its server, as for one that Trainyard made.
func (n Notebook) UsesAgent() bool {
	return slices.Index(n.Server().Command, job.AgentPath) == 0
}

func (n Notebook) podAnnotations() map[string]string {
	// A notebook's processes are no job's, so nothing observes them.
	annotations := map[string]string{trainyard.NotebookDigest: n.Digest(), trainyard.Observe: "false"}
	for key, value := range n.Annotations {
		aboutNotebook := strings.Contains(key, "kubectl") || strings.Contains(key, "notebook") || key == kubeflowv1.NotebookStopped || strings.HasPrefix(key, trainyard.Prefix)
		if !aboutNotebook || key == trainyard.Submission {
			annotations[key] = value
		}
	}
	return annotations
}

func (n Notebook) equip(spec *corev1.PodSpec, server *corev1.Container, site Site) {
	own := corev1.LocalObjectReference{Name: n.OwnName()}
	sources := []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: own}}, {Secret: &corev1.SecretProjection{LocalObjectReference: own}}}
	prefix := Prefix(n.Namespace, n.Name)
	defaults := []corev1.EnvVar{
		{Name: "NB_PREFIX", Value: prefix},
		{Name: "KF_PIPELINES_SA_TOKEN_PATH", Value: ownFolder + "/" + PipelinesTokenKey},
		{Name: "TRAINYARD_PIPELINES_URL", Value: site.Pipelines},
		{Name: "TRAINYARD_NOTEBOOK_FOLDER", Value: ownFolder},
		{Name: "TRAINYARD_NOTEBOOK_BASE", Value: job.Literal(cmp.Or(n.Annotations[kubeflowv1.NotebookRewriteURI], prefix+"/"))},
		{Name: "TRAINYARD_NOTEBOOK_PORT", Value: strconv.Itoa(int(PortOf(spec)))},
	}
	if site.isMachine() {
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: n.accessName()}}})
		defaults = append(defaults, corev1.EnvVar{Name: "KUBECONFIG", Value: ownFolder + "/" + KubeconfigKey}, corev1.EnvVar{Name: "TRAINYARD_NOTEBOOK_SHARES_HOST", Value: "1"})
	} else {
		sources = append(sources, corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: settings.PipelinesAudience, Path: PipelinesTokenKey}})
	}
	job.Mount(spec, server, job.MovablePrefix+"notebook", ownFolder, corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}})

	// A later variable of one name replaces an earlier, which it may refer to.
	configPath := ownFolder
	has := func(name string) bool {
		return slices.ContainsFunc(server.Env, func(variable corev1.EnvVar) bool { return variable.Name == name })
	}
	if has(configVariable) {
		configPath += ":$(" + configVariable + ")"
	}
	defaults = slices.DeleteFunc(defaults, func(variable corev1.EnvVar) bool { return has(variable.Name) })
	server.Env = slices.Concat(defaults, server.Env, []corev1.EnvVar{{Name: configVariable, Value: configPath}})
}
