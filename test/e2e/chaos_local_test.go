//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/test/chaos"
)

// playLocalChaos has a home of its own, on a small disk.
func playLocalChaos(t *testing.T, d dose) {
	disk := t.TempDir()
	outside := &session{T: t, target: &target{}}
	outside.command("mount", "-t", "tmpfs", "-o", "size=640m", "chaos", disk).ok()
	t.Cleanup(func() { outside.command("umount", "--lazy", disk).ok() })
	home := filepath.Join(disk, "home")
	startLocalWithSlices(t, "TRAINYARD_HOME="+home).play(t, scenario{"fault-chaos", func(s *session) {
		c := s.newChaosRun(d)
		c.disk, c.home = disk, home
		c.play(1800*time.Millisecond, append(c.podHarms(),
			harm{chaos.Kind{Name: "kill-supervisor", Weight: 6}, "processes", c.killWorkload(c.supervisorOf)},
			harm{chaos.Kind{Name: "kill-background-process", Weight: 9, MaxHold: 2 * time.Second}, "background process", c.killBackgroundProcess},
			harm{chaos.Kind{Name: "fill-disk", Weight: 5, MaxHold: 6 * time.Second}, "disk", func(fault chaos.Fault) (func(), error) {
				c.aim(fault, chaos.AnyPod) // the pods' own folders are on that disk
				return c.fillDisk(fault)
			}},
		))
	}})
}

func (c *chaosRun) supervisorOf(p process) process {
	for p.pid != 0 && !c.isSupervisor(p) {
		p = p.parent()
	}
	return p
}

// killBackgroundProcess also strikes one that is still starting. The commands that follow the runs start the next.
func (c *chaosRun) killBackgroundProcess(chaos.Fault) (func(), error) {
	var record struct{ PID int }
	text, err := os.ReadFile(filepath.Join(c.home, "daemon.json"))
	if err := errors.Join(err, json.Unmarshal(text, &record)); err != nil {
		return nil, err
	}
	if victim := processOf(record.PID); len(victim.args) == 0 || victim.args[0] != filepath.Join(c.home, "bin", "trainyard") {
		return nil, errNoVictim
	}
	return func() {}, syscall.Kill(record.PID, syscall.SIGKILL)
}
