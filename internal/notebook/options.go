package notebook

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/job"
)

const (
	// The scheduler counts requests and not use, so these are small. There are no limits, so a notebook takes what is free.
	defaultCPUs, defaultMemory = "100m", "512Mi"
	// DefaultHomeSize is that of a new home's claim.
	DefaultHomeSize = "10Gi"
	// None, as a node pool or the only toleration, takes away the earlier.
	None = "none"
)

var validName = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$`)

// CheckName refuses what cannot name a notebook.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%.80q cannot name a notebook: start with a letter, and use at most 52 lower-case letters, digits and hyphens", name)
	}
	return nil
}

// Options are a person's choices, as typed. One that is empty changes nothing.
type Options struct {
	Image       string   `json:"image"`
	CPUs        string   `json:"cpus"`
	Memory      string   `json:"memory"`
	GPUs        string   `json:"gpus"`
	NodePool    string   `json:"nodePool"`
	Tolerations []string `json:"tolerations"`
	IdleTimeout string   `json:"idleTimeout"`
	// Home is a claim, or on one machine an absolute folder.
	Home     string `json:"home"`
	HomeSize string `json:"homeSize"`
}

// Check refuses what no target could take.
func (o Options) Check() error {
	errs := []error{New("", "check", "", cmp.Or(o.Home, "home")).Change(o, nil)}
	if o.HomeSize != "" {
		_, err := ParseSize("home", o.HomeSize)
		errs = append(errs, err)
	}
	if o.Home != "" && !filepath.IsAbs(o.Home) && len(validation.IsDNS1123Subdomain(o.Home)) > 0 {
		errs = append(errs, fmt.Errorf("the home %.80q is neither a folder of this machine nor the name of a volume claim", o.Home))
	}
	return errors.Join(errs...)
}

// New returns a notebook whose server the agent starts. The package index may be empty.
func New(namespace, name, index, home string) Notebook {
	volume := corev1.Volume{Name: job.MovablePrefix + "home"}
	if filepath.IsAbs(home) {
		volume.HostPath = &corev1.HostPathVolumeSource{Path: home, Type: new(corev1.HostPathDirectory)}
	} else {
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: home}
	}
	server := corev1.Container{
		Name: name, Command: []string{job.AgentPath, cmdline.LocalCommand, cmdline.NotebookCommand, HomePath},
		VolumeMounts: []corev1.VolumeMount{{Name: volume.Name, MountPath: HomePath}},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse(defaultCPUs), corev1.ResourceMemory: resource.MustParse(defaultMemory),
		}},
	}
	if index != "" {
		server.Args = []string{job.Literal(index)}
	}
	n := Notebook{&kubeflowv1.Notebook{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}}
	n.Spec.Template.Spec = corev1.PodSpec{Containers: []corev1.Container{server}, Volumes: []corev1.Volume{volume}}
	job.AddSharedMemory(&n.Spec.Template.Spec)
	return n
}

// Restrict has a new notebook meet the restricted Pod Security level, as the user of Jupyter's and Kubeflow's images.
func (n Notebook) Restrict() {
	spec, server := &n.Spec.Template.Spec, n.Server()
	spec.SecurityContext, server.SecurityContext = sharedWithUsers(), job.Restricted()
	spec.SecurityContext.RunAsUser, spec.SecurityContext.RunAsGroup = new(int64(jovyan)), new(int64(usersGroup))
	server.SecurityContext.ReadOnlyRootFilesystem = nil
	// Other images have no name for that user, and PyTorch asks for one.
	server.Env = append(server.Env, corev1.EnvVar{Name: "USER", Value: path.Base(HomePath)})
}

// OwnHome names the claim that is made for a notebook.
func OwnHome(name string) string { return name + "-home" }

func (n Notebook) homeVolume() corev1.Volume {
	for _, mount := range n.Server().VolumeMounts {
		for _, volume := range n.Spec.Template.Spec.Volumes {
			if volume.Name == mount.Name && path.Clean(mount.MountPath) == HomePath {
				return volume
			}
		}
	}
	return corev1.Volume{}
}

// HomeClaim names the claim that holds its files, if one does.
func (n Notebook) HomeClaim() string {
	if claim := n.homeVolume().PersistentVolumeClaim; claim != nil {
		return claim.ClaimName
	}
	return ""
}

// Change applies all options but the home's. The placement is that of the GPUs on the target, if that is known.
func (n Notebook) Change(o Options, placement *gpu.Placement) error {
	var errs []error
	for _, option := range []struct {
		text string
		set  func(string) error
	}{
		{o.Image, n.setImage}, {o.CPUs, n.setCPUs}, {o.Memory, n.setMemory}, {o.IdleTimeout, n.setIdleTimeout}, {o.NodePool, n.setNodePool},
		{strings.Join(o.Tolerations, ","), n.setTolerations}, {o.GPUs, func(text string) error { return n.setGPUs(text, placement) }},
	} {
		if text := strings.TrimSpace(option.text); text != "" {
			errs = append(errs, option.set(text))
		}
	}
	if o.GPUs != "" || len(o.Tolerations) > 0 {
		n.tolerateGPUs()
	}
	return errors.Join(errs...)
}

func (n Notebook) annotate(key, value string) {
	if delete(n.Annotations, key); value != "" {
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value)
	}
}

func (n Notebook) setImage(text string) error {
	if _, err := reference.ParseNormalizedNamed(text); err != nil {
		return fmt.Errorf("%.200q is not the name of an image: %w", text, err)
	}
	n.Server().Image = text
	return nil
}

// ParseSize reads the size of something, also as people write one: 2GiB or 2 GB.
func ParseSize(what, text string) (resource.Quantity, error) {
	size, ok := framework.ParseSize(text)
	if !ok {
		return size, fmt.Errorf("%.40q is no size for the %s; give one with its unit, such as 16Gi or 512Mi", text, what)
	}
	return size, nil
}

func set(list *corev1.ResourceList, name corev1.ResourceName, quantity resource.Quantity) {
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = quantity
}

// setCPUs sets no limit, which would only throttle it while cores lie idle. One that a manifest has set rises along.
func (n Notebook) setCPUs(text string) error {
	cores, ok := framework.ParseCores(text)
	if !ok {
		return fmt.Errorf("%.40q is no number of cores; give one such as 4 or 0.5", text)
	}
	resources := &n.Server().Resources
	if limit, has := resources.Limits[corev1.ResourceCPU]; has && limit.Cmp(cores) < 0 {
		resources.Limits[corev1.ResourceCPU] = cores
	}
	set(&resources.Requests, corev1.ResourceCPU, cores)
	return nil
}

func (n Notebook) setMemory(text string) error {
	size, err := ParseSize("memory", text)
	if err == nil {
		set(&n.Server().Resources.Requests, corev1.ResourceMemory, size)
		set(&n.Server().Resources.Limits, corev1.ResourceMemory, size)
	}
	return err
}

func (n Notebook) setIdleTimeout(text string) error {
	timeout, err := ParseIdleTimeout(text)
	if timeout == 0 {
		text = ""
	}
	n.annotate(trainyard.IdleTimeout, text)
	return err
}

func (n Notebook) setTolerations(text string) error {
	spec := &n.Spec.Template.Spec
	spec.Tolerations = nil
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '\n' }) {
		if word == None {
			continue
		}
		taint, effect, _ := strings.Cut(word, ":")
		key, value, hasValue := strings.Cut(taint, "=")
		toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Value: value, Effect: corev1.TaintEffect(effect)}
		if hasValue {
			toleration.Operator = corev1.TolerationOpEqual
		}
		effects := []corev1.TaintEffect{"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
		if !isLabel(key, value) || !slices.Contains(effects, toleration.Effect) {
			return fmt.Errorf("%.100q is no toleration; write it as the taint is, KEY[=VALUE][:EFFECT], such as dedicated=research:NoSchedule", word)
		}
		spec.Tolerations = append(spec.Tolerations, toleration)
	}
	return nil
}

func isLabel(key, value string) bool {
	return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
}
