package home

import "syscall"

// minFree is the room that etcd wants for its next log file, and a little more.
const minFree = 80 << 20

// NearlyFull reports whether the home's disk has too little room for local mode to be sure to work.
func (h Home) NearlyFull() bool {
	var disk syscall.Statfs_t
	return syscall.Statfs(string(h), &disk) == nil && disk.Bavail*uint64(disk.Bsize) < minFree
}
