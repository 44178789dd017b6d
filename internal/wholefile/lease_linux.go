package wholefile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lease reports false if the file is open for writing. The SIGIO that announces a waiting writer is one that Go ignores.
func lease(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if !errors.Is(err, unix.EAGAIN) {
		return true
	}
	// NFS says the same of every file that its server has not delegated.
	var disk unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &disk) == nil && (disk.Type == unix.NFS_SUPER_MAGIC || uint32(disk.Type) == unix.SMB2_SUPER_MAGIC || uint32(disk.Type) == unix.CIFS_SUPER_MAGIC)
}
