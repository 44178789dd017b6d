// Package supervisor is the side door of a pod's supervisor. It is a package
// apart so that it need not wait for all that the agent imports.
package supervisor

import "github.com/trainyard-ml/trainyard/internal/local/node/shim"

func init() { shim.Intercept() }
