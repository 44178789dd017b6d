package shim

import (
	"errors"
	"syscall"
)

// CanMount returns why this user cannot have a private mount namespace, or nil.
func CanMount() error { return errors.New("macOS has no mount namespaces") }

func isolateMounts(*syscall.SysProcAttr) {}

func enterMounts(string, *Process) error { return CanMount() }
