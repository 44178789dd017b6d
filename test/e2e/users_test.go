//go:build e2e

package e2e

import "strings"

// userKind is how a user authenticates, named by the command of hack/testcluster that makes one.
type userKind string

const (
	certificateUser userKind = "cert-user"
	pluginUser      userKind = "exec-user"
)

// as has a new user play a scenario. Only the test cluster can make one.
func as(kind userKind, play func(*session)) func(*session) {
	return func(s *session) {
		if s.testcluster != "" {
			s.becomeEditor(kind)
		}
		play(s)
	}
}

// becomeEditor seats a new user, who has the edit role in this namespace and nothing else.
func (s *session) becomeEditor(kind userKind) {
	s.Helper()
	name := "user-of-" + s.namespace
	s.kubectl("create", "rolebinding", "editor", "--clusterrole", "edit", "--user", name).ok()
	s.user = strings.TrimSpace(s.command(s.testcluster, string(kind), name).ok())
	s.await(func() error { return contains(s.kubectl("auth", "can-i", "create", "pods").stdout, "yes") })
	s.in(operatorNamespace).kubectl("auth", "can-i", "list", "pods").exits(1)
}

// admin returns the same session with the administrator's rights.
func (s *session) admin() *session {
	admin := *s
	admin.user = ""
	return &admin
}
