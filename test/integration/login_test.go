package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/target"
)

func loginOf(token, user, metadata string) *unstructured.Unstructured {
	return parse(fmt.Sprintf("{apiVersion: trainyard.dev/v1alpha1, kind: Login, metadata: {namespace: %s, name: %q, %s}, spec: {user: {%s}}}",
		deploy.Namespace, v1alpha1.LoginName(token), metadata, user))
}

func TestALoginNamesOnlyItsCreator(t *testing.T) {
	t.Parallel()
	newFileServer(t) // which waits for the policy
	const honest = `username: eve, uid: uid-eve, groups: [group-eve, "system:authenticated"], extra: {example.com/scope: [a, b]}`
	api, ctx := connectAs(t, "eve").Client, t.Context()
	for from, to := range map[string]string{
		"username: eve": "username: admin", "username: eve,": "", "uid-eve": "other", "uid: uid-eve,": "",
		"[group-eve,": `["system:masters", group-eve,`, "group-eve,": "", "[a, b]": "[a]", ", extra: {example.com/scope: [a, b]}": "",
	} {
		expectIn(t, fmt.Sprint(api.Create(ctx, loginOf("login.eve", strings.Replace(honest, from, to, 1), ""))), "must name its creator")
	}
	expectIn(t, fmt.Sprint(api.Create(ctx, loginOf("login.eve", honest, "finalizers: [example.com/stay]"))), "no other metadata")

	login := loginOf("login.eve", honest, "")
	check(t, api.Create(ctx, login))
	expectIn(t, fmt.Sprint(api.Get(ctx, client.ObjectKeyFromObject(login), login.DeepCopy())), "forbidden")
	login.SetLabels(map[string]string{"changed": "true"})
	expectIn(t, fmt.Sprint(newClient(sharedCluster(), deploy.Namespace).Update(ctx, login)), "cannot be changed")
}

// installed returns one object of an installation.
func installed(kind, name string) *unstructured.Unstructured {
	for _, object := range must(install.Objects(install.Options{})) {
		if object.GetKind() == kind && object.GetName() == name {
			return object
		}
	}
	panic("an installation has no " + kind + " " + name)
}

// without removes one object of the installation, until the returned function or the test's end.
func without(t *testing.T, kind, name string) (restore func()) {
	api := must(client.New(sharedCluster(), client.Options{}))
	check(t, api.Delete(t.Context(), installed(kind, name)))
	restore = func() { check(t, client.IgnoreAlreadyExists(api.Create(context.Background(), installed(kind, name)))) }
	t.Cleanup(restore)
	return restore
}

// It is not parallel: it removes the policy that the others use.
func TestNobodyLogsInWithoutThePolicy(t *testing.T) {
	f, own := newFileServer(t), namespaceOf(t)
	check(t, putCode(t, f.files, own))
	restore := without(t, "ValidatingAdmissionPolicyBinding", deploy.LoginPolicy)
	eve := connectAs(t, "eve").Client
	for _, token := range []string{"login.used-at-once", "login.saved-for-later"} {
		f.allowed(func() error {
			return eve.Create(t.Context(), loginOf(token, `username: admin, groups: ["system:masters"]`, ""))
		})
	}
	expectIn(t, fmt.Sprint(fetchCode(t, f.holderOf("login.used-at-once"), own)), "trainyard-login is not in force")

	restore()
	viewer := f.person("viewer", readLogsRule)
	f.allowed(func() error { return fetchCode(t, viewer, own) })
	f.denied(fetchCode(t, f.holderOf("login.saved-for-later"), own), "not logged in")

	logins := func() string {
		return string(must(must(kubernetes.NewForConfig(sharedCluster())).RESTClient().Get().AbsPath("/apis/trainyard.dev/v1alpha1/logins").DoRaw(t.Context())))
	}
	check(t, f.gate.DeleteExpiredLogins(t.Context(), time.Now()))
	expectIn(t, logins(), `"username":"viewer"`)
	check(t, f.gate.DeleteExpiredLogins(t.Context(), time.Now().Add(v1alpha1.LoginLifetime+time.Minute)))
	expectIn(t, logins(), `"items":[]`)
}

// It is not parallel: it removes parts of the installation.
func TestAnAbsentStoreIsToldFromADeniedOne(t *testing.T) {
	f, person := newFileServer(t), connectAs(t, "nobody")
	failures := func() []error {
		return []error{failureOf(person.Settings(t.Context())), failureOf(person.LoginTokens()(t.Context(), false))}
	}
	restore := without(t, "RoleBinding", "trainyard-user")
	await(t, "access denied", func() string { return fmt.Sprint(failures()[0]) })
	for _, err := range failures() {
		f.denied(err, "trainyard install")
	}

	restoreLogins := without(t, "CustomResourceDefinition", "logins.trainyard.dev")
	await(t, "not installed", func() string { return fmt.Sprint(failures()[0]) })
	for _, err := range failures() {
		if !errors.Is(err, target.ErrNotInstalled) {
			t.Errorf("got %v", err)
		}
	}
	restore()
	f.allowed(func() error {
		restoreLogins() // until the old definition is gone, it does nothing
		return errors.Join(failures()...)
	})
}
