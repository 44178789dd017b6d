//go:build e2e

package hook_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/observe/hook"
)

var (
	switchedOff = []string{observe.SwitchVariable + "=0"}
	unhooked    = []string{"PYTHONPATH="}
	// logStamp is the time and the thread in a framework's own log line.
	logStamp = regexp.MustCompile(`[\d:]+\.\d{6}:? +\d*`)
)

func TestHookLeavesTrainingAsItIs(t *testing.T) {
	t.Parallel()
	for script, steps := range map[string]int64{"undisturbed.py": 13, "undisturbed_tf.py": 25} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			o := newObserved(t)
			with, without := o.output(nil, "-u", testdata(t, script)), o.output(unhooked, "-u", testdata(t, script))
			if logStamp.ReplaceAllString(with, "") != logStamp.ReplaceAllString(without, "") {
				t.Errorf("with the hook:\n%s\nwithout:\n%s", with, without)
			}
			if all := o.processes(); len(all) != 1 || len(all[0].Progress) == 0 || all[0].Progress[len(all[0].Progress)-1].Steps < steps {
				t.Errorf("want one process with %d steps or more, got %+v", steps, all)
			}
		})
	}
}

func TestHookChains(t *testing.T) {
	t.Parallel()
	const show = "import os, sys, sitecustomize; print(sitecustomize.mark, sys.path[1:3], os.environ['PYTHONPATH'])"
	for name, env := range map[string][]string{"on": nil, "off": switchedOff} {
		t.Run(name, func(t *testing.T) {
			o := newObserved(t)
			own, other := filepath.Join(o.work, "own"), filepath.Join(o.work, "other")
			o.write(filepath.Join(own, "sitecustomize.py"), "print('loaded')\nmark = 'theirs'\n")
			want := fmt.Sprintf("loaded\ntheirs ['%s', '%s'] %s:%[1]s:%[2]s\n", own, other, o.hook)
			if got := o.output(append([]string{"PYTHONPATH=" + o.hook + ":" + own + ":" + other}, env...), "-c", show); got != want {
				t.Errorf("after the hook on PYTHONPATH: got %q, want %q", got, want)
			}
			o.write(filepath.Join(o.hook, hook.PathFile), own+":"+other)
			withChild := show + "; sys.stdout.flush(); os.spawnv(os.P_WAIT, sys.executable, [sys.executable, '-c', sys.argv[1]])"
			if got := o.output(env, "-c", withChild, show); got != want+want {
				t.Errorf("displaced by the hook: got %q, want twice %q", got, want)
			}
		})
	}
}

func TestHookIsUnseenByPlainPrograms(t *testing.T) {
	t.Parallel()
	const awaitReport = "import os, time\nwhile 'trainyard_observe' in __import__('sys').modules and not os.listdir(os.environ['TRAINYARD_OBSERVE_DIR']): time.sleep(0.05)\n"
	for name, program := range map[string]string{
		"no other sitecustomize": "import sys\nprint(sys.path[1:])\nimport sitecustomize",
		"exit status":            "raise SystemExit(3)",
		"failed import":          "import torch.autograd",
		"fork":                   "import os\nos.fork() or os._exit(0)",
		"threads and signals":    "import signal, threading\nprint(threading.active_count(), signal.pthread_sigmask(signal.SIG_BLOCK, []))",
		"shadowed modules":       awaitReport + "import json, socket, struct, typing, threading, functools, signal",
		"blocking socket": "import os, socket\nserver = socket.create_server(('127.0.0.1', 0))\nsocket.setdefaulttimeout(1)\n" +
			"if 'trainyard_observe' in __import__('sys').modules: assert __import__('trainyard_observe.tcp').tcp.Meter().read()\nprint(os.get_blocking(server.fileno()))",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := newObserved(t)
			o.write(filepath.Join(o.work, "main.py"), program)
			o.write(filepath.Join(o.work, "torch/__init__.py"), "")
			o.write(filepath.Join(o.work, "torch/autograd.py"), "raise ImportError('broken')")
			if name == "shadowed modules" {
				for _, module := range []string{"json", "socket", "struct", "typing", "threading", "functools", "signal"} {
					o.write(filepath.Join(o.work, module+".py"), "print('own', __name__)")
				}
			}
			run := func(env []string) string {
				output, err := o.python(env, "main.py").CombinedOutput()
				return fmt.Sprintf("%s%v", output, err)
			}
			if with, without := run(nil), run(unhooked); with != without {
				t.Errorf("with the hook:\n%s\nwithout:\n%s", with, without)
			}
		})
	}
}

// XGBoost gives up on a recv that a signal interrupts, which SA_RESTART does not mend on a socket with a timeout.
func TestStartingTheAgentInterruptsNoSystemCall(t *testing.T) {
	t.Parallel()
	o := newObserved(t)
	agent := filepath.Join(o.work, "agent")
	o.check(os.WriteFile(agent, []byte("#!/bin/sh\n[ $2 = flush ] || (while kill -0 $$; do sleep 0.05; done; echo >&9) &\nread byte\n"), 0o755))
	// posix_spawn blocks all signals while it runs. This one is as slow as on a busy machine.
	const program = `import ctypes, os, signal, socket, struct, time
def slow_spawn(*args, spawn=os.posix_spawn, **options):
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    pid = spawn(*args, **options)
    time.sleep(0.3)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return pid
os.posix_spawn = slow_spawn
near, far = socket.socketpair()
os.dup2(far.fileno(), 9)
near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 60, 0))
received = ctypes.CDLL(None, use_errno=True).recv(near.fileno(), ctypes.create_string_buffer(1), 1, 0)
print(received if received > 0 else os.strerror(ctypes.get_errno()))`
	if got := o.output([]string{observe.AgentVariable + "=" + agent}, "-c", program); got != "1\n" {
		t.Errorf("want the byte that follows the agent's end, got %q", got)
	}
}

func TestWithoutPosixSpawnTheAgentStartsBeforeTheProgram(t *testing.T) {
	t.Parallel()
	o := newObserved(t)
	agent := filepath.Join(o.work, "agent")
	o.check(os.WriteFile(agent, []byte("#!/bin/sh\necho $2 >>\"$0.verbs\"\n"), 0o755))
	const program = `import os, site, time
del os.posix_spawn
site.main()
verbs = open(os.environ["TRAINYARD_OBSERVE_AGENT"] + ".verbs")
print(verbs.read().split())
while not os.listdir(os.environ["TRAINYARD_OBSERVE_DIR"]): time.sleep(0.05)
with __import__("trainyard_observe").ticker.current.busy: print(verbs.read().split())`
	if got := o.output([]string{observe.AgentVariable + "=" + agent}, "-S", "-c", program); got != "['start']\n[]\n" {
		t.Errorf("want one start before the program and none in it, got %q", got)
	}
}

// A peer acknowledges late, so DDP's first broadcast would otherwise pass for traffic of the steps after it.
func TestBytesCountAsSentOnceTheyAreWritten(t *testing.T) {
	t.Parallel()
	const program = `import socket
from trainyard_observe import tcp
server = socket.create_server(("127.0.0.1", 0))
client, meter = socket.create_connection(server.getsockname()), tcp.Meter()
client.setblocking(False)
written = client.send(bytes(64 << 20))  # more than the peer takes without reading
print(meter.read(), meter.sent - written)`
	if got := newObserved(t).output(nil, "-c", program); got != "True 0\n" {
		t.Errorf("want no difference between the bytes counted and written, got %q", got)
	}
}

func TestHookImportsNextToNothing(t *testing.T) {
	t.Parallel()
	o := newObserved(t)
	modules := func(env []string) []string {
		return strings.Fields(o.output(env, "-c", "import sys; print(*sys.modules)"))
	}
	plain := modules(unhooked)
	added := slices.DeleteFunc(modules(nil), func(name string) bool {
		return slices.Contains(plain, name) || name == "atexit" || name == "__future__"
	})
	slices.Sort(added)
	if want := []string{"trainyard_observe", "trainyard_observe.imports", "trainyard_observe.ticker"}; !slices.Equal(added, want) {
		t.Errorf("it imports %v, want %v", added, want)
	}
}

func TestHookWritesOnlyWhereItShould(t *testing.T) {
	t.Parallel()
	o := newObserved(t)
	o.write(filepath.Join(o.work, "jax.py"), "__version__ = '1.2'")
	o.output(nil, "-c", "pass")
	o.output(switchedOff, "-c", "import jax")
	if output := o.output([]string{observe.FolderVariable + "=" + filepath.Join(o.work, "jax.py", "no folder")}, "-c", "import jax"); output != "" {
		t.Errorf("with nowhere to write it printed %q", output)
	}
	if all := o.processes(); len(all) != 0 {
		t.Fatalf("got %+v", all)
	}
	o.write(filepath.Join(o.work, "main.py"), "import jax, multiprocessing\nif __name__ == '__main__':\n"+
		"    for method in ('fork', 'spawn'):\n        child = multiprocessing.get_context(method).Process(target=int)\n        child.start()\n        child.join()\n")
	o.output(nil, "main.py", "--token=secret")
	if all := o.processes(); len(all) != 1 || !all[0].Ended || all[0].Versions["jax"] != "1.2" || filepath.Base(all[0].Program) != "main.py" {
		t.Errorf("want the parent alone, got %+v", all)
	}
}

func TestHookShowsWhereARankWaits(t *testing.T) {
	t.Parallel()
	o := newObserved(t)
	o.write(filepath.Join(o.work, "main.py"), `import os, torch.distributed as dist, torch.multiprocessing as mp
def descend(depth):
    return descend(depth - 1) if depth else dist.init_process_group("gloo", "file://" + os.path.abspath("store"), rank=1, world_size=2)
def join(_):
    descend(100)
if __name__ == "__main__":
    mp.start_processes(join, start_method="fork")
`)
	cmd := o.python([]string{"GLOO_SOCKET_IFNAME=lo"}, "main.py")
	o.check(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	o.await("is a launcher", func(p observe.Process) bool { return p.Launcher && p.PID == cmd.Process.Pid })
	rank := o.await("stands still in a group", func(p observe.Process) bool { return p.Group != nil && p.Still != nil })
	if want := (observe.Group{Backend: "gloo", Size: 2, Joining: true}); *rank.Group != want || rank.Rank == nil || *rank.Rank != 1 || rank.Launcher {
		t.Errorf("got %+v in %+v", rank, *rank.Group)
	}
	has := func(function string) bool {
		return slices.ContainsFunc(rank.Still.Stack, func(f observe.Frame) bool { return f.Function == function })
	}
	if len(rank.Still.Stack) != 30 || !has("descend") || !has("init_process_group") {
		t.Errorf("got %+v", rank.Still.Stack)
	}
}
