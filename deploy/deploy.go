// Package deploy carries the manifests of an installation into the programs.
// It is no part of the Go API.
package deploy

import "embed"

const (
	// Namespace is where the operator runs.
	Namespace = "trainyard-system"
	// Name is that of the operator's Deployment, Service and Lease.
	Name = "trainyard-operator"
	// FilesPort names the port of the Service on which the file store is served.
	FilesPort = "files"
	// FilesURL is where pods reach that port.
	FilesURL = "http://" + Name + "." + Namespace + ".svc:8082"
	// NotebookRole is the ClusterRole that a notebook has in its namespace.
	NotebookRole = "trainyard-notebook"
	// LoginPolicy names the admission policy that keeps Logins honest, and its binding.
	LoginPolicy = "trainyard-login"
)

// Files holds the manifests in this folder and in crds/.
//
//go:embed *.yaml crds/*.yaml
var Files embed.FS
