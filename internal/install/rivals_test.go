package install

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	makesPods      = `{apiGroups: [""], resources: [pods], verbs: [create]}`
	writesStatus   = `{apiGroups: [kubeflow.org], resources: [pytorchjobs/status, mpijobs/status], verbs: [update]}`
	ownsPods       = `{apiGroups: [kubeflow.org], resources: [pytorchjobs/finalizers, mpijobs/finalizers], verbs: ["*"]}`
	controllerRole = makesPods + "," + writesStatus + "," + ownsPods
)

// surveyOf has a Deployment ns/d behind a Service ns/s, whose account has the rules.
func surveyOf(t *testing.T, rules, args string, replicas int, webhook string) *survey {
	t.Helper()
	s := &survey{}
	for target, text := range map[any]string{
		&s.deployments: fmt.Sprintf(`{metadata: {namespace: ns, name: d}, spec: {replicas: %d, template: {metadata: {labels: {app: d}},
			spec: {serviceAccountName: a, containers: [{args: [%s]}]}}}}`, replicas, args),
		&s.services:        `{metadata: {namespace: ns, name: s}, spec: {selector: {app: d}}}`,
		&s.clusterRoles:    `{metadata: {name: r}, rules: [` + rules + `]}`,
		&s.clusterBindings: `{roleRef: {kind: ClusterRole, name: r}, subjects: [{kind: ServiceAccount, namespace: ns, name: a}]}`,
		&s.validating:      `{metadata: {name: c}, webhooks: [` + webhook + `]}`,
	} {
		if err := yaml.UnmarshalStrict([]byte("items: ["+text+"]"), target); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func webhookFor(name, service, resource string) string {
	return fmt.Sprintf(`{name: %s, clientConfig: {service: {namespace: ns, name: %s}}, rules: [{apiGroups: [kubeflow.org], resources: [%q]}]}`, name, service, resource)
}

func TestWhoHoldsAKind(t *testing.T) {
	const both = "PyTorchJob: the controller ns/d; MPIJob: the controller ns/d"
	for name, test := range map[string]struct {
		rules, args   string
		replicas      int
		webhook, want string
	}{
		"an operator":                 {controllerRole, "", 1, "", both},
		"one limited to a kind":       {controllerRole, "--enable-scheme=MPIJob", 1, "", "MPIJob: the controller ns/d"},
		"with the value apart":        {controllerRole, "-enable-scheme, pytorchjob", 1, "", "PyTorchJob: the controller ns/d"},
		"one that is scaled down":     {controllerRole, "", 0, "", ""},
		"whose webhook is left":       {controllerRole, "", 0, webhookFor("w.example", "s", "tfjobs"), "TFJob: the webhook w.example"},
		"a user's own Deployment":     {makesPods + "," + writesStatus, "", 1, "", ""},
		"a deployment tool":           {`{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`, "", 1, "", ""},
		"a queue and its webhook":     {writesStatus + "," + ownsPods, "", 1, webhookFor("w.example", "s", "pytorchjobs"), ""},
		"a webhook without a Service": {"", "", 1, webhookFor("w.example", "gone", "jaxjobs/status"), "JAXJob: the webhook w.example"},
		"one of Kubeflow's":           {"", "", 1, webhookFor("w.kubeflow.org", "s", "jaxjobs"), "JAXJob: the webhook w.kubeflow.org"},
		"one for another kind":        {"", "", 1, webhookFor("w.kubeflow.org", "s", "profiles"), ""},
		"one for everything":          {"", "", 1, webhookFor("w.example", "gone", "*"), ""},
	} {
		rivals := surveyOf(t, test.rules, test.args, test.replicas, test.webhook).rivals()
		var got []string
		for _, kind := range rivals.Kinds() {
			got = append(got, kind.Kind+": "+rivals.Holder(kind))
		}
		if strings.Join(got, "; ") != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestThePlanSaysWhatBecomesOfGangScheduling(t *testing.T) {
	for _, test := range []struct{ args, ours, want string }{
		{"--gang-scheduler-name=volcano", "", "add --gang-scheduler volcano"},
		{"--gang-scheduler-name=volcano", "volcano", "Go on making PodGroups"},
		{"--gang-scheduler-name= --leader-elect", "", "from 1 to 0.]"},
	} {
		if steps := fmt.Sprint(TakeOver{Rivals: surveyOf(t, controllerRole, test.args, 1, "").rivals()}.Steps(test.ours)); !strings.Contains(steps, test.want) {
			t.Errorf("%+v: the plan is %q", test, steps)
		}
	}
}

func TestEveryCRDIsForAKindOfJob(t *testing.T) {
	crds, err := JobCRDs()
	if err != nil || len(crds) == 0 {
		t.Fatal(crds, err)
	}
	for _, crd := range crds {
		if kindServedBy(crd.GetName()) == nil && !isKatibCRD(crd) && !isNotebookCRD(crd) && !strings.HasSuffix(crd.GetName(), ".trainyard.dev") {
			t.Errorf("%s would be installed whoever else has it", crd.GetName())
		}
	}
}

func TestEveryCRDStoresTheVersionThatItsControllerReads(t *testing.T) {
	crds, err := JobCRDs()
	if err != nil {
		t.Fatal(err)
	}
	for _, crd := range crds {
		if got, kind := storedVersion(crd), kindServedBy(crd.GetName()); got == "" || kind != nil && got != kind.Version {
			t.Errorf("%s stores the version %q", crd.GetName(), got)
		}
	}
}
