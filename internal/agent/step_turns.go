package agent

import (
	"context"
	"errors"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// pathLocks bounds the lock files, which are never removed.
	pathLocks = 1024
	lockPoll  = 20 * time.Millisecond
)

// awaitSharedPaths has processes take turns at the inputs and outputs outside their own folders, where they would
// overwrite each other's. It returns the function that ends the turn.
func (s *step) awaitSharedPaths(ctx context.Context) (release func()) {
	var held []*os.File
	folder := filepath.Join(s.environments, ".step-paths")
	for _, number := range s.sharedPathLocks() {
		_ = os.MkdirAll(folder, 0o700) // a home that cannot be written fails the step anyway
		lock, err := os.OpenFile(filepath.Join(folder, strconv.Itoa(number)), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			continue
		}
		held = append(held, lock)
		for told := false; ctx.Err() == nil && errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK); told = true {
			if !told {
				sayf("waiting for another step that uses the same path on this machine")
			}
			time.Sleep(lockPoll)
		}
	}
	return func() {
		for _, lock := range held {
			_ = lock.Close()
		}
	}
}

// sharedPathLocks are in one order for all steps, so that none waits for one that waits for it.
func (s *step) sharedPathLocks() (numbers []int) {
	var paths []string
	for _, input := range s.Inputs {
		paths = append(paths, input.Path)
	}
	for _, output := range slices.Concat(s.Outputs, s.Values) {
		paths = append(paths, output.Path)
	}
	for _, path := range paths {
		// Older kfps give every step the two files for Kubeflow's pages.
		if s.isProcess() && !s.isOwn(path) && !strings.HasPrefix(path, "/mlpipeline-") {
			hash := fnv.New32a()
			_, _ = hash.Write([]byte(path))
			numbers = append(numbers, int(hash.Sum32()%pathLocks))
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
