package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestRmTouchesNoJobThatItWasNotGiven(t *testing.T) {
	m := newMachine(t)
	m.run(0, "run", "--name", "t", "--no-code", "--framework", "pytorch", "--", "echo", "kept")
	for _, other := range []string{"tfjob/t", "flow/t"} {
		expectIn(t, m.refusal("rm", other), "there is no job")
		expectIn(t, m.refusal("logs", other), "there is no job")
	}
	expectIn(t, m.output("ls", "--stored"), "PyTorchJob", "exists")

	check(t, m.site().api.Delete(t.Context(), m.workload("t")))
	await(t, "No jobs", func() string { _, stderr := m.run(0, "ls"); return stderr })
	m.run(0, "run", "--name", "t", "--no-code", "--framework", "tensorflow", "--", "echo", "later")
	expectIn(t, m.output("logs", "pytorchjob/t"), "kept")
	m.run(0, "rm", "pytorchjobs/t")
	if stored := m.output("ls", "--stored"); !strings.Contains(stored, "TFJob") || strings.Contains(stored, "PyTorchJob") {
		t.Errorf("stored are:\n%s", stored)
	}
}

func TestRmOnAFullDisk(t *testing.T) {
	disk := t.TempDir()
	if output, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=640m", "full", disk).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small disk: %v: %s", err, output)
	}
	t.Cleanup(func() { check(t, exec.Command("umount", "--lazy", disk).Run()) })
	m := ownMachine(t)
	m.home, m.flags = filepath.Join(disk, "home"), []string{"-n", namespaceOf(t)}
	m.run(0, "run", "--name", "t", "--no-code", "--framework", "pytorch", "--", "true")
	filler := filepath.Join(m.home, "work", namespaceOf(t), "t", string(m.workload("t").GetUID()), "filler")
	fill := func() (size int64) {
		file, zeros := must(os.Create(filler)), make([]byte, 1<<20)
		for err := error(nil); err == nil; size += int64(len(zeros)) {
			_, err = file.Write(zeros)
		}
		check(t, file.Close())
		return size
	}

	check(t, os.Truncate(filler, fill()-40<<20))
	expectIn(t, m.refusal("rm", "t", "typo"), "there is no job")
	must(os.Stat(filler))

	m.run(0, "down")
	fill()
	m.refusal("rm", "tfjob/t")
	must(os.Stat(filler))
	_, stderr := m.run(0, "rm", "pytorchjob/t")
	expectIn(t, stderr, "Freed "+filepath.Dir(filler), "Removed PyTorchJob t")
}
