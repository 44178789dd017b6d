package operator

import "testing"

func TestClusterDomainComesFromTheSearchPath(t *testing.T) {
	for resolvConf, want := range map[string]string{
		"search ns.svc.cluster.local svc.cluster.local cluster.local\nnameserver 10.0.0.10\n": "cluster.local",
		"nameserver 10.0.0.10\nsearch ns.svc.k8s.corp. svc.k8s.corp. k8s.corp.\n":             "k8s.corp",
		"search example.org\n# svc.other\n":                                                   "cluster.local",
		"":                                                                                    "cluster.local",
	} {
		if got := clusterDomain(resolvConf); got != want {
			t.Errorf("clusterDomain(%q) = %q, want %q", resolvConf, got, want)
		}
	}
}
