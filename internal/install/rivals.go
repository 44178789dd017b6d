package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/framework"
)

// Rivals are the parts of other installations that have a hold on our kinds.
type Rivals struct {
	Controllers []Controller
	Webhooks    []Webhook
	// CRDs names those that another installation made.
	CRDs []string
}

// Controller is a Deployment that runs jobs.
type Controller struct {
	client.ObjectKey
	Replicas int32
	Kinds    []*framework.Kind
	// GangScheduler is the one that it was told to use, if any.
	GangScheduler string
}

// Webhook is one entry of a webhook configuration.
type Webhook struct {
	// ConfigurationKind is ValidatingWebhookConfiguration or MutatingWebhookConfiguration.
	ConfigurationKind, Configuration, Name string
	Kinds                                  []*framework.Kind
}

// Kinds lists the kinds that are held.
func (r Rivals) Kinds() []*framework.Kind {
	return slices.DeleteFunc(slices.Clone(framework.Kinds), func(kind *framework.Kind) bool { return r.Holder(kind) == "" })
}

// Holder says what holds a kind, as the subject of a sentence, or "".
func (r Rivals) Holder(kind *framework.Kind) string {
	for _, controller := range r.Controllers {
		if slices.Contains(controller.Kinds, kind) {
			return "the controller " + controller.String()
		}
	}
	for _, webhook := range r.Webhooks {
		if slices.Contains(webhook.Kinds, kind) {
			return "the webhook " + webhook.Name
		}
	}
	if i := slices.IndexFunc(r.CRDs, func(name string) bool { return kindServedBy(name) == kind }); i >= 0 {
		return "another installation's CRD " + r.CRDs[i]
	}
	return ""
}

// kindServedBy returns the kind of job that a CRD is for, or nil. A group that has one kind of job is all for that.
func kindServedBy(crd string) *framework.Kind {
	named := schema.ParseGroupResource(crd)
	inGroup := slices.DeleteFunc(slices.Clone(framework.Kinds), func(kind *framework.Kind) bool { return kind.Group != named.Group })
	if i := slices.IndexFunc(inGroup, func(kind *framework.Kind) bool { return kind.Resource() == named.Resource || len(inGroup) == 1 }); i >= 0 {
		return inGroup[i]
	}
	return nil
}

// survey is what a cluster holds that could belong to a rival.
type survey struct {
	deployments     appsv1.DeploymentList
	services        corev1.ServiceList
	clusterRoles    rbacv1.ClusterRoleList
	clusterBindings rbacv1.ClusterRoleBindingList
	roles           rbacv1.RoleList
	bindings        rbacv1.RoleBindingList
	validating      admissionv1.ValidatingWebhookConfigurationList
	mutating        admissionv1.MutatingWebhookConfigurationList
}

// FindRivals looks for other installations.
func FindRivals(ctx context.Context, cluster client.Client) (Rivals, error) {
	var s survey
	for _, list := range []client.ObjectList{&s.deployments, &s.services, &s.clusterRoles, &s.clusterBindings, &s.roles, &s.bindings, &s.validating, &s.mutating} {
		if err := cluster.List(ctx, list); err != nil {
			return Rivals{}, fmt.Errorf("looking for other controllers: %w", err)
		}
	}
	rivals := s.rivals()
	crds, err := JobCRDs()
	if err != nil {
		return Rivals{}, err
	}
	for _, crd := range crds {
		if existing, err := find(ctx, cluster, crd); err != nil {
			return Rivals{}, err
		} else if existing != nil && !isOurs(existing) && !isKatibCRD(crd) && !isNotebookCRD(crd) {
			rivals.CRDs = append(rivals.CRDs, crd.GetName())
		}
	}
	return rivals, nil
}

func (s *survey) rivals() Rivals {
	var rivals Rivals
	var operators []appsv1.Deployment
	rules := s.rulesByAccount()
	for _, deployment := range s.deployments.Items {
		key, pod := client.ObjectKeyFromObject(&deployment), &deployment.Spec.Template.Spec
		kinds := kindsRunBy(pod, rules[client.ObjectKey{Namespace: key.Namespace, Name: cmp.Or(pod.ServiceAccountName, "default")}])
		if key == operatorKey || len(kinds) == 0 {
			continue
		}
		operators = append(operators, deployment)
		if replicas := ptr.Deref(deployment.Spec.Replicas, 1); replicas > 0 || deployment.Status.Replicas > 0 {
			rivals.Controllers = append(rivals.Controllers, Controller{key, replicas, kinds, gangSchedulerOf(pod)})
		}
	}
	consider := func(webhook Webhook, rules []admissionv1.RuleWithOperations, service *admissionv1.ServiceReference) {
		if webhook.Kinds = kindsNamedBy(rules); len(webhook.Kinds) > 0 && s.isRivalWebhook(webhook.Name, service, operators) {
			rivals.Webhooks = append(rivals.Webhooks, webhook)
		}
	}
	for _, configuration := range s.validating.Items {
		for _, hook := range configuration.Webhooks {
			consider(Webhook{"ValidatingWebhookConfiguration", configuration.Name, hook.Name, nil}, hook.Rules, hook.ClientConfig.Service)
		}
	}
	for _, configuration := range s.mutating.Items {
		for _, hook := range configuration.Webhooks {
			consider(Webhook{"MutatingWebhookConfiguration", configuration.Name, hook.Name, nil}, hook.Rules, hook.ClientConfig.Service)
		}
	}
	return rivals
}

func (s *survey) rulesByAccount() map[client.ObjectKey][]rbacv1.PolicyRule {
	roles, accounts := map[client.ObjectKey][]rbacv1.PolicyRule{}, map[client.ObjectKey][]rbacv1.PolicyRule{}
	for _, role := range s.clusterRoles.Items {
		roles[client.ObjectKeyFromObject(&role)] = role.Rules
	}
	for _, role := range s.roles.Items {
		roles[client.ObjectKeyFromObject(&role)] = role.Rules
	}
	bind := func(namespace string, reference rbacv1.RoleRef, subjects []rbacv1.Subject) {
		role := client.ObjectKey{Name: reference.Name}
		if reference.Kind == "Role" {
			role.Namespace = namespace
		}
		for _, subject := range subjects {
			if account := (client.ObjectKey{Namespace: cmp.Or(subject.Namespace, namespace), Name: subject.Name}); subject.Kind == rbacv1.ServiceAccountKind {
				accounts[account] = append(accounts[account], roles[role]...)
			}
		}
	}
	for _, binding := range s.clusterBindings.Items {
		bind(metav1.NamespaceNone, binding.RoleRef, binding.Subjects)
	}
	for _, binding := range s.bindings.Items {
		bind(binding.Namespace, binding.RoleRef, binding.Subjects)
	}
	return accounts
}

// kindsRunBy tells a controller by its rights, as images and names vary. It may own the
// pods that it makes for a job, which users and queues such as Kueue may not. Rights
// to everything, as a deployment tool has, say nothing.
func kindsRunBy(pod *corev1.PodSpec, rules []rbacv1.PolicyRule) []*framework.Kind {
	may := func(verb, group, resource string) bool {
		return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.APIGroups, group) && slices.Contains(rule.Resources, resource) &&
				(slices.Contains(rule.Verbs, verb) || slices.Contains(rule.Verbs, rbacv1.VerbAll))
		})
	}
	if !may("create", "", "pods") && !may("create", "jobset.x-k8s.io", "jobsets") || may("update", "kueue.x-k8s.io", "workloads/status") {
		return nil
	}
	enabled := flagValues(pod, "enable-scheme") // limits the Training Operator to some kinds
	return slices.DeleteFunc(slices.Clone(framework.Kinds), func(kind *framework.Kind) bool {
		return !may("update", kind.Group, kind.Resource()+"/status") || !may("update", kind.Group, kind.Resource()+"/finalizers") ||
			len(enabled) > 0 && !slices.Contains(enabled, strings.ToLower(kind.Kind))
	})
}

// flagValues returns what a pod's commands give to some flags, in lower case.
func flagValues(pod *corev1.PodSpec, names ...string) (values []string) {
	for _, container := range pod.Containers {
		words := strings.FieldsFunc(strings.ToLower(strings.Join(slices.Concat(container.Command, container.Args), " ")), func(r rune) bool { return r == ' ' || r == '=' })
		for i, word := range words {
			if slices.Contains(names, strings.TrimLeft(word, "-")) && i+1 < len(words) {
				values = append(values, words[i+1])
			}
		}
	}
	return values
}

func gangSchedulerOf(pod *corev1.PodSpec) string {
	for _, name := range flagValues(pod, "gang-scheduler-name", "gang-scheduling") {
		if len(validation.IsDNS1123Subdomain(name)) == 0 { // after an empty value comes the next flag
			return name
		}
	}
	return ""
}

func kindsNamedBy(rules []admissionv1.RuleWithOperations) (kinds []*framework.Kind) {
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				resource, _, _ = strings.Cut(resource, "/")
				if kind := kindServedBy(resource + "." + group); kind != nil && resource != "*" && !slices.Contains(kinds, kind) {
					kinds = append(kinds, kind)
				}
			}
		}
	}
	return kinds
}

// isRivalWebhook is false for those of queues and policy engines, which work with any controller.
func (s *survey) isRivalWebhook(name string, reference *admissionv1.ServiceReference, operators []appsv1.Deployment) bool {
	if isKubeflows := strings.HasSuffix(name, ".kubeflow.org"); isKubeflows || reference == nil {
		return isKubeflows
	}
	i := slices.IndexFunc(s.services.Items, func(service corev1.Service) bool {
		return service.Namespace == reference.Namespace && service.Name == reference.Name
	})
	// One whose Service is gone is left over, and refuses every job.
	return i < 0 || slices.ContainsFunc(operators, func(operator appsv1.Deployment) bool {
		selector := s.services.Items[i].Spec.Selector
		return operator.Namespace == reference.Namespace && len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(operator.Spec.Template.Labels))
	})
}
