package notebook

import (
	"crypto/rand"
	"embed"
	"io/fs"
	"path"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/deploy"
)

// KubeflowAccount is the service account that Kubeflow's notebooks name, and that only Kubeflow makes.
const KubeflowAccount = "default-editor"

//go:embed jupyter/*.py
var extension embed.FS

func (n Notebook) childMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: n.Namespace, Name: name, Labels: map[string]string{kubeflowv1.NotebookNameLabel: n.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(n, kubeflowv1.NotebookKind)},
	}
}

// StatefulSet runs the pod.
func (n Notebook) StatefulSet(site Site) (*appsv1.StatefulSet, error) {
	template, err := n.pod(site)
	set := &appsv1.StatefulSet{ObjectMeta: n.childMeta(n.Name), Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(1)), ServiceName: n.Name, Selector: &metav1.LabelSelector{MatchLabels: n.Selector()}, Template: template,
		// A rolling update never replaces a pod that cannot start, which is when people resize. The reconciler does it.
		PodManagementPolicy: appsv1.ParallelPodManagement, UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		RevisionHistoryLimit: new(int32(1)),
	}}
	set.Annotations = map[string]string{trainyard.NotebookDigest: n.Digest()}
	return set, err
}

// Service is Kubeflow's. Our proxy does not use it.
func (n Notebook) Service() *corev1.Service {
	return &corev1.Service{ObjectMeta: n.childMeta(n.Name), Spec: corev1.ServiceSpec{
		Selector: n.Selector(), Ports: []corev1.ServicePort{{Name: "http-" + n.Name, Port: 80, TargetPort: intstr.FromInt32(PortOf(&n.Spec.Template.Spec))}},
	}}
}

// NetworkPolicy lets in nobody but the operator, which asks whether the notebook is idle. People come by port forwarding, which no policy sees.
func (n Notebook) NetworkPolicy() *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{ObjectMeta: n.childMeta(n.OwnName()), Spec: networkingv1.NetworkPolicySpec{
		PodSelector: metav1.LabelSelector{MatchLabels: n.Selector()}, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: deploy.Namespace}},
			PodSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": deploy.Name}},
		}}}},
	}}
}

// Extension holds the files that Jupyter loads.
func (n Notebook) Extension() *corev1.ConfigMap {
	files := &corev1.ConfigMap{ObjectMeta: n.childMeta(n.OwnName()), Data: map[string]string{}}
	names, _ := fs.Glob(extension, "jupyter/*.py") // the pattern is well formed, and the files are embedded
	for _, name := range names {
		content, _ := extension.ReadFile(name)
		files.Data[path.Base(name)] = string(content)
	}
	return files
}

// NewToken holds a new token for the server.
func (n Notebook) NewToken() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: n.childMeta(n.OwnName()), Data: map[string][]byte{TokenKey: []byte(rand.Text())}}
}

func (n Notebook) accessName() string { return n.OwnName() + "-access" }

// Access holds the credentials that a cluster's kubelet would bring, for one machine.
func (n Notebook) Access(files map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: n.childMeta(n.accessName()), Data: files}
}

// Account is for a notebook that names none. It pulls images as the default one would.
func (n Notebook) Account(pullSecrets []corev1.LocalObjectReference) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: n.childMeta(n.OwnName()), ImagePullSecrets: pullSecrets}
}

// Binding lets that account submit work to its own namespace.
func (n Notebook) Binding() *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: n.childMeta(n.OwnName()),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: deploy.NotebookRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: n.Namespace, Name: n.OwnName()}},
	}
}
