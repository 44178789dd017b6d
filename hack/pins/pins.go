//go:build pins

// Package pins keeps go.mod's versions of the Kubernetes modules that nothing
// here imports. Kubernetes requires them at v0.0.0, which does not exist, so
// "go list -m all" fails once "go mod tidy" has dropped our pins.
package pins

import (
	_ "k8s.io/cri-streaming/pkg/streaming"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
