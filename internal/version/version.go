// Package version says which release a program is.
package version

import "runtime/debug"

// stamp is set by the Makefile.
var stamp string

// String returns the release, or "dev" for a build that has none.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
