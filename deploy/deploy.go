// Package deploy carries the manifests of an installation into the programs.
// It is no part of the Go API.
package deploy

import "embed"

const (
	// Namespace is where the operator runs.
	Namespace = "trainyard-system"
	// Name is that of the operator's Deployment and Lease.
	Name = "trainyard-operator"
)

// Files holds operator.yaml and crds/.
//
//go:embed operator.yaml crds/*.yaml
var Files embed.FS
