package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/trainyard-ml/trainyard/internal/gpu/smi"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	if t.Helper(); !cmp.Equal(got, want) {
		t.Errorf("-want +got:\n%s", cmp.Diff(want, got))
	}
}

func write(t *testing.T, dir, name, text string) {
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func TestOnlyTheHooksOwnFilesAreRead(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"good.json": `{"pid": 1}`, "draft.partial": `{"pid": 2}`, "earlier.json": `{"pid": 3}`, "cut.json": `{"pid": 4`, "other.json": `{"a": 1}`,
		"large.json": `{"pid": 5, "program": "` + strings.Repeat("x", maxFileSize) + `"}`,
	} {
		write(t, dir, name, text)
	}
	must(t, os.Chtimes(filepath.Join(dir, "earlier.json"), time.Time{}, time.Now().Add(-time.Hour)))
	must(t, os.Symlink("draft.partial", filepath.Join(dir, "link.json")))
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe.json"), 0o600))
	equal(t, (&folder{path: dir, since: time.Now().Add(-time.Minute)}).read(), []observe.Process{{PID: 1}})
}

func TestShortProgramsDoNotCrowdOutOneThatTrains(t *testing.T) {
	f := &folder{path: t.TempDir()}
	write(t, f.path, "trainer.json", `{"pid": 1, "ended": true, "progress": [{"steps": 1}]}`)
	for pid := 2; pid < 100; pid++ {
		write(t, f.path, fmt.Sprint(pid, ".json"), fmt.Sprintf(`{"pid": %d, "started": %[1]d, "ended": true}`, pid))
	}
	got := f.read()
	equal(t, []int{len(got), got[0].PID, got[1].PID, len(f.names())}, []int{observe.MaxProcesses, 1, 99, observe.MaxProcesses})
}

func TestALargeReportIsMadeToFit(t *testing.T) {
	var report observe.Report
	for range observe.MaxProcesses {
		report.Processes = append(report.Processes, observe.Process{Program: strings.Repeat("x", 30<<10)})
	}
	data, _ := json.Marshal(fit(report))
	if len(data) > observe.MaxReportSize || len(data) < observe.MaxReportSize-31<<10 {
		t.Errorf("it has %d bytes", len(data))
	}
}

func TestReportsSlowDownButNewsIsPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, sent := t.TempDir(), make(chan observe.Report, 1000)
		w := Start(t.Context(), Config{Folder: dir, Run: observe.Report{Started: time.Now()}, Put: func(_ context.Context, report observe.Report) error {
			sent <- report
			return nil
		}})
		time.Sleep(3 * time.Second)
		equal(t, len(sent), 0)
		write(t, dir, "a.json", `{"pid": 1}`)
		gap := func() time.Duration { return (<-sent).At.Sub((<-sent).At).Abs() }
		equal(t, gap(), shortestPause)
		for start := time.Now(); (<-sent).At.Sub(start) < time.Hour; {
			continue
		}
		equal(t, gap(), longestPause)
		write(t, dir, "a.json", `{"pid": 1, "still": {}}`)
		written := time.Now()
		equal(t, (<-sent).At.Sub(written), 5*time.Second)
		write(t, dir, "a.json", `{"pid": 1, "ended": true}`)
		w.Stop()
		equal(t, (<-sent).Processes, []observe.Process{{PID: 1, Ended: true}})
	})
	equal(t, pause(0, 1000, true), 40*time.Second)
}

func TestAStoreThatHangsDelaysLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, mended := t.TempDir(), make(chan struct{})
		defer close(mended)
		write(t, dir, "a.json", `{"pid": 1}`)
		w := Start(t.Context(), Config{Folder: dir, Put: func(context.Context, observe.Report) error { <-mended; return nil }})
		start := time.Now()
		w.Flush()
		w.Flush()
		equal(t, time.Since(start), Patience)
		w.Stop()
		equal(t, time.Since(start), 2*Patience)
	})
}

func TestControlGroups(t *testing.T) {
	for name, test := range map[string]struct {
		memberships, mounts string
		files               map[string]string
	}{
		"version 1, seen from inside": {
			"5:memory:/pods/c0ffee\n3:cpu,cpuacct:/pods/c0ffee\n0::/\n",
			"1 0 0:1 /pods/c0ffee DIR/c rw - cgroup cgroup rw,cpu,cpuacct\n2 0 0:2 /pods/c0ffee DIR/m rw shared:1 - cgroup cgroup rw,memory\n",
			map[string]string{
				"c/cpu.stat": "nr_periods 10\nnr_throttled 8\nthrottled_time 3000000000\n", "c/cpuacct.usage": "2000000000\n", "c/cpu.cfs_quota_us": "50000\n", "c/cpu.cfs_period_us": "100000\n",
				"m/memory.usage_in_bytes": "900\n", "m/memory.limit_in_bytes": "9223372036854771712\n", "m/memory.stat": "inactive_file 1\ntotal_inactive_file 200\n", "m/memory.oom_control": "under_oom 0\noom_kill 1\n",
			},
		},
		"version 2, seen from the host": {
			"0::/libpod-c0ffee.scope\n", "1 0 0:1 / /proc rw - proc proc rw\n2 0 0:2 / DIR rw - cgroup2 cgroup2 rw\n",
			map[string]string{
				"libpod-c0ffee.scope/cpu.stat": "usage_usec 2000000\nnr_periods 10\nnr_throttled 8\nthrottled_usec 3000000\n", "libpod-c0ffee.scope/cpu.max": "50000 100000\n",
				"libpod-c0ffee.scope/memory.current": "900\n", "libpod-c0ffee.scope/memory.max": "max\n", "libpod-c0ffee.scope/memory.stat": "inactive_file 200\n", "libpod-c0ffee.scope/memory.events": "oom 4\noom_kill 1\n",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for path, text := range test.files {
				write(t, filepath.Join(dir, filepath.Dir(path)), filepath.Base(path), text)
			}
			mounts := strings.ReplaceAll(test.mounts, "DIR", dir)
			equal(t, (&meter{group: parseGroup(test.memberships, mounts, "another")}).measure(0), observe.Usage{})
			m := &meter{group: parseGroup(test.memberships, mounts, "c0ffee")}
			want := observe.Usage{CPU: &observe.CPU{Limit: 0.5, Period: 0.1, Periods: 10, Throttled: 8, Seconds: 2, ThrottledSeconds: 3}, Memory: &observe.Memory{Peak: 700, Kills: 1}}
			equal(t, m.measure(0), want)
			must(t, os.RemoveAll(dir)) // as when the container has ended
			equal(t, m.measure(0), want)
		})
	}
}

func TestOnlyTheContainersGPUsAreNoted(t *testing.T) {
	m, at := &meter{Meter: Meter{Devices: []string{"GPU-a", "MIG-c"}}}, time.Unix(1, 0)
	var busy []observe.Reading
	for i := range maxReadings + 5 {
		memory := smi.Usage{MemoryUsed: new(int64(100 - i)), MemoryTotal: new(int64(200))}
		whole := memory
		whole.Utilisation = new(float64(i))
		m.noteGPUs([]smi.GPU{
			{UUID: "GPU-a", Model: "L4", Usage: whole}, {UUID: "GPU-b", Usage: whole},
			{UUID: "GPU-c", Model: "A100", MIG: true, Slices: []smi.Slice{{UUID: "MIG-c", Profile: "1g.10gb", Usage: memory}, {UUID: "MIG-d"}}},
		}, at)
		busy = append(busy, observe.Reading{At: at, Percent: i})
	}
	memory := observe.Memory{Limit: 200, Peak: 100}
	equal(t, m.measure(0).GPUs, []observe.GPU{{UUID: "GPU-a", Name: "L4", Memory: memory, Busy: busy[5:]}, {UUID: "MIG-c", Name: "A100 MIG 1g.10gb", Slice: true, Memory: memory}})
}

func TestTimeHeldBackByThePodsLimit(t *testing.T) {
	for controller, counter := range map[string]string{"cpu": "throttled_time %d000000000\n", unified: "throttled_usec %d000000\n"} {
		dir := t.TempDir()
		write(t, dir, "cpu.stat", fmt.Sprintf(counter, 3))
		write(t, dir, "cpu.stat.local", fmt.Sprintf(counter, 21))
		equal(t, ControlGroup{controller: dir}.cpu().ThrottledSeconds, 21.0)
	}
}
