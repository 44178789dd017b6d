//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

type endpoint struct{ Host, Token string }

// endpoint returns what "trainyard endpoint" prints, and keeps that running if it has to.
func (s *session) endpoint(flags ...string) (e endpoint, stop func()) {
	s.Helper()
	stop = s.serve(&e, s.isCluster || len(flags) > 0, append([]string{"endpoint"}, flags...)...)
	return e, stop
}

// serve reads the JSON that a command prints. One that stays is then left to run until stop.
func (s *session) serve(into any, stays bool, args ...string) (stop func()) {
	s.Helper()
	serving := exec.Command(s.repoPath("bin/trainyard"), append(args, "-o", "json", "-n", s.namespace)...)
	if s.isCluster {
		serving.Args = append(serving.Args, "--kubeconfig", cmp.Or(s.user, s.kubeconfig))
	}
	serving.Env, serving.Stderr = slices.Concat(os.Environ(), s.env, s.exported), s.Output()
	printed, err := serving.StdoutPipe()
	s.check(err)
	s.check(serving.Start())
	s.check(json.NewDecoder(printed).Decode(into))
	return func() {
		if stays {
			_ = serving.Process.Signal(os.Interrupt)
		}
		if err := serving.Wait(); err != nil {
			s.Errorf("%s: %v", serving, err)
		}
	}
}

// client runs a program with an environment's kfp, and the host and token of an endpoint.
func (s *session) client(environment, program string, args ...string) string {
	s.Helper()
	endpoint, stop := s.endpoint()
	defer stop()
	user := *s
	user.exported = append(slices.Clip(s.exported), "HOME="+s.TempDir()) // the client keeps a namespace there
	return user.command(s.pythonOf(environment), append([]string{program, endpoint.Host, endpoint.Token}, args...)...).ok()
}

func useWholeClient(environment, program string) func(*session) {
	return func(s *session) {
		s.wantIn(s.inCopyOf("test/e2e/testdata/pipelines").client(environment, program), "all held")
	}
}

const clientPod = `apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  restartPolicy: Never
  volumes:
    - {name: token, projected: {sources: [{serviceAccountToken: {path: token, audience: pipelines.kubeflow.org}}]}}
  containers:
    - name: client
      image: %q
      volumeMounts: [{name: token, mountPath: /token}]
      command:
        - sh
        - -c
        - |
          ask() { wget -qO- --header "Authorization: Bearer $(cat /token/token)" "$@" 2>&1; }
          route=http://trainyard-operator.trainyard-system:8082/apis/v2beta1/experiments
          until ask $route --post-data '{"display_name": "mine"}'; do sleep 1; done
          ask $route?namespace=default || true
`

func askOperatorFromPod(s *session) {
	s.kubectl("create", "rolebinding", "client", "--clusterrole", "edit", "--serviceaccount", s.namespace+":default").ok()
	s.kubectl("wait", "serviceaccount/default", "--for", "create", "--timeout", "2m").ok()
	s.create(fmt.Sprintf(clientPod, s.image))
	s.kubectl("wait", "pod/client", "--for", "jsonpath={.status.phase}=Succeeded", "--timeout", "2m").ok()
	s.wantIn(s.kubectl("logs", "client").ok(), `"experiment_id":"`+s.namespace+".mine-", "403 Forbidden")
}
