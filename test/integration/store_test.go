package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/server"
	"github.com/trainyard-ml/trainyard/internal/server/access"
	"github.com/trainyard-ml/trainyard/internal/settings"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/store/storetest"
	"github.com/trainyard-ml/trainyard/internal/target"
)

// fileServer runs with an installation's rights. Without nodes there is no
// service proxy, so its clients come straight to it.
type fileServer struct {
	site
	gate  *access.Gate
	files *store.Store
	url   string
}

func newFileServer(t *testing.T) *fileServer {
	asOperator := rest.CopyConfig(sharedCluster())
	asOperator.Impersonate.UserName = "system:serviceaccount:" + deploy.Namespace + ":" + deploy.Name
	f := &fileServer{site: site{t, newClient(sharedCluster(), namespaceOf(t))}, gate: must(access.NewGate(asOperator)), files: store.New(store.Dir(t.TempDir()))}
	running := httptest.NewServer(server.New("", f.files, f.gate).Handler)
	t.Cleanup(running.Close)
	f.url = running.URL
	await(t, "<nil>", func() string { return fmt.Sprint(f.gate.Prepare(t.Context())) })
	return f
}

// connectAs has every part that an identity can have.
func connectAs(t *testing.T, user string) *target.Target {
	config, path := must(clientcmd.LoadFromFile(clusterKubeconfig())), filepath.Join(t.TempDir(), "kubeconfig")
	for _, auth := range config.AuthInfos {
		auth.Impersonate, auth.ImpersonateUID, auth.ImpersonateGroups = user, "uid-"+user, []string{"group-" + user}
		auth.ImpersonateUserExtra = map[string][]string{"example.com/scope": {"a", "b"}}
	}
	check(t, clientcmd.WriteToFile(*config, path))
	return must(target.Cluster(path, "", rest.NoWarnings{}))
}

// person has one rule's rights in the test's namespace, by way of a group.
func (f *fileServer) person(name, rule string) store.Files {
	f.create(fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s}, rules: [%s]}", name, rule))
	f.create(fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s}, roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: Group, name: group-%[1]s}]}", name))
	return &remote.Client{URL: f.url, Token: connectAs(f.t, name).LoginTokens()}
}

func (f *fileServer) holderOf(token string) store.Files {
	return &remote.Client{URL: f.url, Token: func(context.Context, bool) (string, error) { return token, nil }}
}

// allowed waits, because RBAC learns of a binding a moment after it is made.
func (f *fileServer) allowed(request func() error) {
	f.t.Helper()
	await(f.t, "<nil>", func() string { return fmt.Sprint(request()) })
}

func (f *fileServer) denied(err error, parts ...string) {
	f.t.Helper()
	if !errors.Is(err, store.ErrDenied) {
		f.t.Errorf("got %v, want a denial", err)
	}
	expectIn(f.t, fmt.Sprint(err), parts...)
}

func failureOf[T any](_ T, err error) error { return err }

func putCode(t *testing.T, files store.Files, namespace string) error {
	return files.PutArchive(t.Context(), namespace, storetest.BlobOf("code"), strings.NewReader("code"))
}

func fetchCode(t *testing.T, files store.Files, namespace string) error {
	content, err := files.OpenArchive(t.Context(), namespace, storetest.BlobOf("code").Digest)
	if err != nil {
		return err
	}
	return content.Close()
}

const readLogsRule = `{apiGroups: [""], resources: [pods/log], verbs: [get]}`

func TestFilesFollowRightsInANamespace(t *testing.T) {
	t.Parallel()
	f, ctx, own := newFileServer(t), t.Context(), namespaceOf(t)
	editor := f.person("editor", readLogsRule+", {apiGroups: [kubeflow.org], resources: [tfjobs], verbs: [create, delete]}")
	viewer := f.person("viewer", readLogsRule)
	mine := store.Record{Job: store.Job{Namespace: own, Name: "mine", UID: "u"}, Kind: "TFJob"}
	plain := store.Record{Job: store.Job{Namespace: own, Name: "plain", UID: "u"}, Kind: "Job"}

	f.allowed(func() error { return putCode(t, editor, own) })
	check(t, errors.Join(failureOf(editor.Register(ctx, mine)), failureOf(editor.Register(ctx, plain)), putCode(t, f.files, "second")))
	f.denied(fetchCode(t, editor, "second"), `user "editor"`, "namespace second", "get pods/log")
	f.denied(putCode(t, editor, "second"), "create trainjobs.trainer.kubeflow.org, or create jobs.batch")
	f.denied(failureOf(editor.Jobs(ctx, "second", "")))
	f.denied(editor.CommitOutputs(ctx, mine.Job, store.Outputs{Replica: "worker-0"}), "only the pod")

	f.allowed(func() error { return fetchCode(t, viewer, own) })
	check(t, errors.Join(failureOf(viewer.Logs(ctx, mine.Job)), failureOf(viewer.Outputs(ctx, mine.Job, ""))))
	f.denied(putCode(t, viewer, own))
	f.denied(failureOf(viewer.Register(ctx, mine)))
	f.denied(viewer.Remove(ctx, mine.Job))

	f.denied(editor.Remove(ctx, plain.Job), "the right to delete jobs.batch;")
	check(t, editor.Remove(ctx, mine.Job))
	if jobs := must(viewer.Jobs(ctx, own, "")); len(jobs) != 1 || jobs[0].Job != plain.Job {
		t.Errorf("the jobs are %+v", jobs)
	}
	for _, token := range []string{"", "login.guess", "guess"} {
		f.denied(fetchCode(t, f.holderOf(token), own), "not logged in")
	}
	if got := must(connectAs(t, "nobody").Settings(ctx)); got.AgentImage != "example.invalid/operator" {
		t.Errorf("the settings are %+v", got)
	}
}

func TestAPodReachesOnlyItsOwnFiles(t *testing.T) {
	t.Parallel()
	f, ctx, own := newFileServer(t), t.Context(), namespaceOf(t)
	owner := f.create(torchJob(1, "", "Never", "true"))
	f.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: trainer}}")
	pod := f.create(fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {serviceAccountName: trainer, containers: [{name: pytorch, image: i}]}, metadata: {name: p,
		labels: {training.kubeflow.org/replica-type: worker, training.kubeflow.org/replica-index: "0"},
		ownerReferences: [{apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: t, uid: %q, controller: true}]}}`, owner.GetUID()))
	tokenFor := func(audience string, bound *authenticationv1.BoundObjectReference) store.Files {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: strings.Fields(audience), BoundObjectRef: bound}}
		check(t, f.api.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "trainer"}}, request))
		return f.holderOf(request.Status.Token)
	}
	bound := &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: "p", UID: pod.GetUID()}
	files, job := tokenFor(settings.TokenAudience, bound), store.Job{Namespace: own, Name: "t", UID: string(owner.GetUID())}
	save := func(files store.Files, job store.Job, replica string) error {
		return files.CommitOutputs(ctx, job, store.Outputs{Replica: replica})
	}
	check(t, errors.Join(putCode(t, f.files, own), putCode(t, f.files, "second")))

	f.allowed(func() error { return fetchCode(t, files, own) })
	check(t, errors.Join(save(files, job, "worker-0"), failureOf(files.Outputs(ctx, job, "worker-0"))))
	if record := must(f.files.Record(ctx, job)); record.Kind != "PyTorchJob" {
		t.Errorf("the pod registered %+v", record)
	}
	f.denied(fetchCode(t, files, "second"))
	f.denied(putCode(t, files, own))
	f.denied(save(files, job, "master-0"))
	f.denied(save(files, store.Job{Namespace: own, Name: "t", UID: "namesake"}, "worker-0"))
	check(t, failureOf(files.Outputs(ctx, job, ""))) // a later attempt starts from the lead's
	f.denied(failureOf(files.Outputs(ctx, store.Job{Namespace: own, Name: "t", UID: "namesake"}, "worker-0")))
	f.denied(failureOf(files.Logs(ctx, job)))
	check(t, files.PutReport(ctx, job, observe.Report{Format: observe.Format, Replica: "worker-0", Started: time.Now()}))
	f.denied(files.PutReport(ctx, job, observe.Report{Format: observe.Format, Replica: "master-0", Started: time.Now()}))
	f.denied(failureOf(files.Reports(ctx, job)))
	f.denied(fetchCode(t, tokenFor(settings.TokenAudience, nil), own), "get pods/log")
	f.denied(fetchCode(t, tokenFor("", bound), own), "not for this server")

	// The finalizer keeps the pod, as a grace period would.
	f.patch(pod, "metadata: {finalizers: [example.com/hold]}")
	check(t, errors.Join(f.api.Delete(ctx, owner), f.files.Remove(ctx, job)))
	if err := save(files, job, "worker-0"); !errors.Is(err, store.ErrNotFound) || len(must(f.files.Jobs(ctx, own, ""))) > 0 {
		t.Errorf("saving for a removed job gave %v", err)
	}
}

func TestAPodThatWasReplacedWritesNothing(t *testing.T) {
	t.Parallel()
	f, ctx := newFileServer(t), t.Context()
	owner := f.create(torchJob(1, "suspend: true", "Never", "true"))
	job := store.Job{Namespace: namespaceOf(t), Name: "t", UID: string(owner.GetUID())}
	f.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: trainer}}")
	template := fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {serviceAccountName: trainer, containers: [{name: pytorch, image: i}]}, metadata: {name: p,
		annotations: {trainyard.dev/replica: worker-0}, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: t, uid: %q, controller: true}]}}`, job.UID)
	pod := f.create(template)
	newToken := func(seconds int64) store.Files {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
			Audiences: []string{settings.TokenAudience}, ExpirationSeconds: &seconds,
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: "p", UID: pod.GetUID()},
		}}
		check(t, f.api.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "trainer"}}, request))
		return f.holderOf(request.Status.Token)
	}
	reviewed, unseen, journal := newToken(3600), newToken(7200), store.Journal{Replica: "worker-0"}
	f.allowed(func() error { return reviewed.CommitJournal(ctx, job, journal) })

	check(t, f.api.Delete(ctx, pod))
	f.create(template) // its successor has its name
	for _, files := range []store.Files{reviewed, unseen} {
		for _, err := range []error{files.CommitJournal(ctx, job, journal), files.CommitOutputs(ctx, job, store.Outputs{Replica: "worker-0"})} {
			if !errors.Is(err, store.ErrSuperseded) {
				t.Errorf("got %v, want to hear that it was replaced", err)
			}
		}
	}
}
