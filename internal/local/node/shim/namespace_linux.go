package shim

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// CanMount returns why this user cannot have a private mount namespace, or nil.
func CanMount() error { return tryMountNamespace() }

// tryMountNamespace needs no helper program: the child sets up its namespace,
// which includes a mount call, and then fails to execute an impossible path.
var tryMountNamespace = sync.OnceValue(func() error {
	attributes := &syscall.SysProcAttr{}
	isolateMounts(attributes)
	_, err := syscall.ForkExec(os.DevNull+"/nothing", []string{"nothing"}, &syscall.ProcAttr{Sys: attributes})
	if errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return fmt.Errorf("this system gives this user no mount namespace (%w)", err)
})

// isolateMounts gives the child a mount namespace from which nothing propagates.
func isolateMounts(attributes *syscall.SysProcAttr) {
	attributes.Unshareflags = syscall.CLONE_NEWNS
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attributes.Cloneflags = syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT}
	}
}

// dropCapabilities gives up what isolateMounts lent to an ordinary user.
func dropCapabilities() error {
	if os.Geteuid() == 0 {
		return nil
	}
	// Emptying the permitted and inheritable sets empties the ambient one too.
	var none [2]unix.CapUserData
	return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}
