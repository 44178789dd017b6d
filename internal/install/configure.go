package install

import (
	"encoding/json"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/settings"
)

const (
	// imageGroup is the group of the image's user, which has to write to the volume.
	imageGroup = 65532
	mountPath  = "/var/lib/trainyard"
)

// secretKeys are what the Secret of a bucket must hold.
var secretKeys = []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"}

// configure returns the objects that depend on the options, ending with the Deployment.
func (o Options) configure(template *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	var deployment appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(template.Object, &deployment); err != nil {
		return nil, err
	}
	o.configureDeployment(&deployment.Spec)
	remembered, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	public := settings.Settings{
		AgentImage: o.Image, ServerURL: deploy.FilesURL,
		PackageIndex: o.PackageIndex, Images: o.Images, LeftKinds: o.leftKinds(), PlainJobs: true,
		Observe: o.Observe, AgentObserves: true,
	}
	typed := []any{configMap(optionsName, map[string]string{optionsKey: string(remembered)}), configMap(settings.ConfigMap, public.Data())}
	if o.makesClaim() {
		typed = append(typed, o.newClaim())
	}
	var objects []*unstructured.Unstructured
	for _, object := range append(typed, &deployment) {
		converted, err := framework.Encode(object)
		if err != nil {
			return nil, err
		}
		objects = append(objects, converted)
	}
	return objects, nil
}

func (o Options) leftKinds() (names []string) {
	for _, kind := range o.Leave {
		names = append(names, kind.Kind)
	}
	if o.LeaveTuning {
		names = append(names, katibv1.ExperimentKind.Kind)
	}
	if o.LeaveNotebooks {
		names = append(names, kubeflowv1.NotebookKind.Kind)
	}
	return names
}

// strategy keeps a new pod from waiting for a volume that the old one holds.
func (o Options) strategy() appsv1.DeploymentStrategyType {
	if o.S3.URL == "" && o.Replicas <= 1 {
		return appsv1.RecreateDeploymentStrategyType
	}
	return appsv1.RollingUpdateDeploymentStrategyType
}

func (o Options) configureDeployment(spec *appsv1.DeploymentSpec) {
	spec.Replicas, spec.Strategy.Type = new(max(o.Replicas, 1)), o.strategy()
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		// These are the defaults. Spelt out they are the applier's, and go when it changes to Recreate.
		quarter := intstr.FromString("25%")
		spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: &quarter, MaxUnavailable: &quarter}
	}
	pod := &spec.Template.Spec
	if o.PullSecret != "" {
		pod.ImagePullSecrets = []corev1.LocalObjectReference{{Name: o.PullSecret}}
	}
	operator := &pod.Containers[0]
	operator.Image = o.Image
	flag := func(name, value string) {
		if value != "" {
			operator.Args = append(operator.Args, "--"+name+"="+value)
		}
	}
	flag("agent-image", o.Image)
	if o.OperatorAddsRuntimes {
		flag("default-runtimes", "true")
	}
	flag("leave-kinds", strings.Join(o.leftKinds(), ","))
	flag("gang-scheduler-name", o.GangScheduler)
	if o.Observe {
		flag("observe", "true")
	}
	if o.NoQueue {
		flag("no-queue", "true")
	}
	if o.IdleTimeout.Duration > 0 {
		flag("notebook-idle-timeout", o.IdleTimeout.Duration.String())
	}
	if o.NoPlaceholders {
		flag("no-placeholders", "true")
	}
	if o.S3.URL == "" {
		flag("store", mountPath+"/store") // a volume's root is not ours alone: it has lost+found
		operator.VolumeMounts = []corev1.VolumeMount{{Name: "store", MountPath: mountPath}}
		pod.Volumes = []corev1.Volume{{Name: "store", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: o.claim()},
		}}}
		pod.SecurityContext.FSGroup, pod.SecurityContext.FSGroupChangePolicy = new(int64(imageGroup)), new(corev1.FSGroupChangeOnRootMismatch)
	}
	flag("store", o.S3.URL)
	flag("s3-endpoint", o.S3.Endpoint)
	flag("s3-region", o.S3.Region)
	if o.Retention.Duration > 0 {
		flag("retention", o.Retention.Duration.String())
	}
	if o.S3Secret != "" {
		for _, key := range secretKeys {
			operator.Env = append(operator.Env, corev1.EnvVar{Name: key, ValueFrom: &corev1.EnvVarSource{
				SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: o.S3Secret}, Key: key},
			}})
		}
	}
}

func (o Options) newClaim() *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}, ObjectMeta: owned(ownClaim),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: o.size()}},
		},
	}
	if o.StorageClass != "" {
		claim.Spec.StorageClassName = &o.StorageClass
	}
	return claim
}

func configMap(name string, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: owned(name), Data: data}
}

func owned(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: deploy.Namespace, Name: name, Labels: map[string]string{managedByLabel: manager}}
}
