//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	module = "github.com/trainyard-ml/trainyard"
	// defaultRuntime is in neither the YAML nor the chart, so it shows that their operator works.
	defaultRuntime = "clustertrainingruntime/deepspeed-distributed"
)

// TestRelease gets the program as its users do: from what "make dist" has written, and by "go install".
func TestRelease(t *testing.T) {
	for name, run := range map[string]func(*session, string){"archive": unpackAndRun, "go-install": goInstallAndRun} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(&session{T: t, target: &target{env: isolatedEnv(t)}, dir: t.TempDir()}, requireEnv(t, "TRAINYARD_E2E_CLONE"))
		})
	}
}

// runMainCommand runs the README's first "run" in the folder of that README, and returns what it said.
func (s *session) runMainCommand(program string) string {
	s.Helper()
	readme, err := os.ReadFile(filepath.Join(s.dir, "README.md"))
	s.check(err)
	_, line, _ := strings.Cut(string(readme), "\n$ bin/trainyard ")
	line, _, _ = strings.Cut(line, "\n")
	s.Cleanup(func() { s.command(program, "down").ok() })
	ran := s.command(program, strings.Fields(line)...)
	s.wantOneModelOf(spiralSamples, ran.ok(), "master-0", "worker-0")
	return ran.stderr
}

func unpackAndRun(s *session, clone string) {
	release := filepath.Join(clone, "dist/release")
	s.wantIn(s.command("sh", "-c", `cd "$0" && sha256sum --check --strict SHA256SUMS`, release).ok(),
		"_linux_amd64.tar.gz: OK", "_linux_amd64.tar: OK", "trainyard-install.yaml: OK", ".tgz: OK")
	archives, _ := filepath.Glob(filepath.Join(release, "trainyard_*_linux_amd64.tar.gz"))
	if len(archives) != 1 {
		s.Fatalf("want one archive, got %q", archives)
	}
	s.command("tar", "-xzf", archives[0]).ok()
	name := strings.TrimSuffix(filepath.Base(archives[0]), ".tar.gz")
	s.dir = filepath.Join(s.dir, name)
	program := filepath.Join(s.dir, "bin/trainyard")
	s.wantIn(s.command(program, "version").ok(), "trainyard "+strings.Split(name, "_")[1]+" (")
	s.wantIn(s.command("cat", "LICENSE", "THIRD_PARTY_NOTICES", "examples/pytorch/fashion_mnist.py").ok(), "Apache License", "k8s.io/kubernetes v", "go.etcd.io/etcd/server/v3 v")
	s.runMainCommand(program)

	// Only the links are on the path, as when a user has installed nothing else.
	plugins := s.folderOf(files{"kubeconfig": "{apiVersion: v1, kind: Config, current-context: prod}"})
	for _, link := range []string{"kubectl-trainyard", "kubectl_complete-trainyard"} {
		s.check(os.Symlink(filepath.Join(s.dir, "bin", link), filepath.Join(plugins, link)))
	}
	s.exported = []string{"PATH=" + plugins + ":" + os.Getenv("PATH"), "KUBECONFIG=" + filepath.Join(plugins, "kubeconfig")}
	ran := s.command("kubectl", "trainyard", "run", "--name", "hello", "--framework", "none", "--no-code", "--", "echo", "hello")
	s.wantIn(ran.ok(), "] hello")
	s.wantIn(ran.stderr, "Acting on this machine", "--context prod", "kubectl trainyard logs hello")
	s.wantIn(s.command("kubectl", "__complete", "trainyard", "logs", "hel").ok(), "hello")
}

// goInstallAndRun publishes the work tree in a git repository on this machine, which git takes for the module's own.
func goInstallAndRun(s *session, clone string) {
	// A new one each time: Go's build cache trusts that a version's files never change, and remembers their imports.
	version := fmt.Sprint("v0.0.1-e2e.", time.Now().UnixNano())
	gopath, repository := s.TempDir(), s.dir
	modules := strings.TrimSpace(s.command("go", "env", "GOMODCACHE").ok())
	s.forgetModule(modules, version)
	s.Cleanup(func() { s.forgetModule(modules, version) })
	s.exported = []string{
		"GOBIN=" + gopath, "GOPRIVATE=" + module, "GOPROXY=off", "GOSUMDB=off", "CGO_ENABLED=0", "GOFLAGS=-modcacherw",
		"GIT_CONFIG_GLOBAL=" + filepath.Join(s.folderOf(files{"config": `[url "file://` + repository + `"]
insteadOf = https://` + module + "\n[user]\nname = test\nemail = test@example.invalid\n"}), "config"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
	}
	s.command("bash", "-ec", `git -C "$0" ls-files -z --cached --others --exclude-standard | tar -C "$0" --null -T - --ignore-failed-read -c | tar -x
git init -q && git add . && git commit -qm release && git tag "$1"`, clone, version).ok()
	s.command("go", "install", "-ldflags=-s -w", module+"/cmd/trainyard@"+version).ok()

	program := filepath.Join(gopath, "trainyard")
	s.wantIn(s.command(program, "version").ok(), "trainyard "+version+" (")
	s.runMainCommand(program)
}

// forgetModule takes a made-up version out of the module cache. A cache of the test's own would have all of Kubernetes compiled again.
func (s *session) forgetModule(modules, version string) {
	downloads, _ := filepath.Glob(filepath.Join(modules, "cache/download", module, "@v", version+".*"))
	repositories, _ := filepath.Glob(filepath.Join(modules, "cache/vcs/*.info"))
	repositories = slices.DeleteFunc(repositories, func(info string) bool {
		origin, _ := os.ReadFile(info)
		return !strings.HasSuffix(strings.TrimSpace(string(origin)), "https://"+module)
	})
	paths := slices.Concat(downloads, []string{filepath.Join(modules, module+"@"+version), filepath.Join(modules, "cache/download", module, "@v/list")})
	for _, info := range repositories {
		paths = append(paths, info, strings.TrimSuffix(info, ".info"))
	}
	for _, path := range paths {
		s.check(os.RemoveAll(path))
	}
}

// awaitReleasedOperator waits until it has added its runtimes and serves its files.
func (s *session) awaitReleasedOperator() {
	s.Helper()
	s.in(operatorNamespace).kubectl("rollout", "status", operatorDeployment, "--timeout", "2m").ok()
	s.kubectl("wait", "--for", "create", defaultRuntime, "--timeout", "2m").ok()
	s.await(func() error { return contains(s.trainyard("ls", "--stored").String(), "exit status 0") })
}

// applyReleasedYAML installs with kubectl alone, in one go, and runs a script with that.
func applyReleasedYAML(s *session) {
	s.kubectl("delete", "validatingwebhookconfiguration/other-operator", "--ignore-not-found").ok()
	s.command("kubectl", "--kubeconfig", s.kubeconfig, "apply", "-f", s.repoPath("release/trainyard-install.yaml")).ok()
	s.awaitReleasedOperator()
	s.wantIn(s.runPlain("--", "echo", "hello").ok(), "] hello")
	s.trainyard("uninstall").ok()
	s.in(operatorNamespace).awaitNoPods()
	s.kubectl("delete", defaultRuntime, "--ignore-not-found").ok() // so that the next installation has to bring it
}

// manageWithHelm moves whatever is left of an installation to the chart, whose operator must then work.
func manageWithHelm(s *session) {
	chart := s.repoPath("release/trainyard-0.0.0.tgz")
	helm := func(args ...string) result {
		return s.command("helm", append(args, "--kubeconfig", s.kubeconfig, "--namespace", operatorNamespace)...)
	}
	helm("install", "trainyard", chart, "--create-namespace", "--take-ownership", "--force-conflicts").ok()
	operator := s.in(operatorNamespace)
	s.awaitReleasedOperator()

	s.wantIn(s.trainyard("uninstall").exits(1).stderr, "Helm's release trainyard")
	s.wantIn(helm("upgrade", "trainyard", chart, "--set", "storage.claim=another").exits(1).stderr, "switchStore")
	helm("upgrade", "trainyard", chart, "--set", "observe=true", "--force-conflicts").ok()
	s.wantIn(operator.kubectl("get", operatorDeployment, "-o", "yaml").ok(), "--observe=true")

	helm("uninstall", "trainyard").ok()
	operator.kubectl("wait", "--for", "delete", operatorDeployment, "--timeout", "2m").ok()
	operator.kubectl("get", "crd/tfjobs.kubeflow.org", "pvc/trainyard-store").ok()
}
