//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// refuseOtherNamespace has a user and a pod of a second namespace ask for the files of the first.
func refuseOtherNamespace(owner *session) {
	owner.dir = owner.folderOf(files{"train.sh": "echo private log; printf 'private model' >model"})
	owner.runPlain("--name", "private", "--", "sh", "train.sh").ok()
	owner.trainyard("model", "save", "private", "private").ok()
	routes := owner.routesOf("private", "private model")

	neighbour := owner.newSession(owner.T)
	neighbour.becomeEditor(pluginUser)
	for _, command := range [][]string{
		{"run", "all_reduce.py"}, {"run", "--again", "private"}, {"logs", "private"}, {"outputs", "private"}, {"ls", "--stored"}, {"rm", "private"},
		{"metrics", "private"}, {"model", "ls"}, {"model", "show", "private"}, {"model", "rm", "private"},
	} {
		refusal := neighbour.in(owner.namespace).trainyard(command...).exits(1)
		if owner.wantIn(refusal.stderr, "user-of-"+neighbour.namespace, owner.namespace); refusal.stdout != "" {
			owner.Errorf("a refused command printed something:\n%s", refusal)
		}
	}

	// What is allowed shows that the refusals are not for a wrong route or token.
	ownerToken, neighbourToken := owner.logIn(), neighbour.logIn()
	neighbour.wantStatus(http.StatusOK, neighbourToken, http.MethodGet, "/v1/namespaces/"+neighbour.namespace+"/jobs")
	for _, route := range routes {
		owner.wantStatus(http.StatusOK, ownerToken, http.MethodGet, route)
		neighbour.wantStatus(http.StatusForbidden, neighbourToken, http.MethodGet, route)
		neighbour.wantStatus(http.StatusUnauthorized, "", http.MethodGet, route)
	}
	jobRoute, _, _ := strings.Cut(routes[len(routes)-1], "/logs")
	neighbour.wantStatus(http.StatusForbidden, neighbourToken, http.MethodDelete, jobRoute)
	modelRoute := "/v1/namespaces/" + owner.namespace + "/models/private"
	neighbour.wantStatus(http.StatusForbidden, neighbourToken, http.MethodPut, modelRoute)
	neighbour.wantStatus(http.StatusForbidden, neighbourToken, http.MethodDelete, modelRoute+"/1")
	neighbour.wantStatus(http.StatusForbidden, neighbourToken, http.MethodPut, jobRoute+"/outputs/master-0")

	server := neighbour.in(operatorNamespace).kubectl("get", "configmap", "trainyard-settings", "-o", "jsonpath={.data.serverURL}").ok()
	answers := neighbour.runPlain(append([]string{"ask_store.py", "--", server}, routes...)...).ok()
	owner.wantIn(answers, "200 for my own outputs\n")
	for _, route := range routes {
		owner.wantIn(answers, "403 for "+route+"\n")
	}

	owner.trainyard("model", "rm", "private").ok()
	owner.wantJobs("private")
	owner.wantOutputs("private", files{"model": "private model"})
}

// routesOf lists the server's routes that read a job's code, model, outputs and, last, its logs.
func (s *session) routesOf(name, output string) []string {
	s.Helper()
	namespace := "/v1/namespaces/" + s.namespace
	job := fmt.Sprintf("%s/jobs/%s/%s", namespace, name, s.stored()[0].UID)
	return []string{
		namespace + "/jobs",
		namespace + "/archives/" + s.job(name).Origin.Code,
		namespace + "/models",
		namespace + "/models/private/1",
		fmt.Sprintf("%s/models/private/1/sha256:%x", namespace, sha256.Sum256([]byte(output))),
		job + "/outputs",
		job + "/outputs/master-0",
		fmt.Sprintf("%s/outputs/master-0/sha256:%x", job, sha256.Sum256([]byte(output))),
		job + "/logs",
	}
}

const login = `apiVersion: trainyard.dev/v1alpha1
kind: Login
metadata: {name: "%x"}
spec: {user: %s}
`

// logIn returns a token for the file store, got as docs/storage.md tells other clients to.
func (s *session) logIn() string {
	s.Helper()
	token := "login." + rand.Text()
	user := s.kubectl("auth", "whoami", "-o", "jsonpath={.status.userInfo}").ok()
	s.in(operatorNamespace).create(fmt.Sprintf(login, sha256.Sum256([]byte(token)), user))
	return token
}

// wantStatus sends a request to the file store through the API server's service proxy.
func (s *session) wantStatus(want int, token, method, route string) {
	s.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.user)
	s.check(err)
	client, err := rest.HTTPClientFor(config)
	s.check(err)
	url := config.Host + "/api/v1/namespaces/" + operatorNamespace + "/services/trainyard-operator:files/proxy" + route
	request, err := http.NewRequestWithContext(s.Context(), method, url, nil)
	s.check(err)
	request.Header.Set("Trainyard-Token", token)
	response, err := client.Do(request)
	s.check(err)
	s.check(response.Body.Close())
	// The header tells the store's own refusal from one by the proxy.
	if code := response.Header.Get("Trainyard-Error"); response.StatusCode != want || (code == "") != (want == http.StatusOK) {
		s.Errorf("%s %s: got status %d and Trainyard-Error %q, want %d from the store", method, route, response.StatusCode, code, want)
	}
}
