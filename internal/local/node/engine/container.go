package engine

import (
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

// maxEnvFileLine stays below the 64 KiB that the engines read as one line.
const maxEnvFileLine = 60 << 10

// Request describes a container on the host's network.
type Request struct {
	Name    string
	ImageID string
	// Command replaces the image's entrypoint and default arguments; Args only the latter.
	Command, Args []string
	// Env is KEY=VALUE. No value reaches a command line.
	Env        []string
	WorkingDir string
	Hostname   string
	// Hosts are extra lines of /etc/hosts, as NAME:ADDRESS.
	Hosts  []string
	Mounts []shim.Mount
	// MemoryBytes and SharedMemoryBytes apply if above zero.
	MemoryBytes, SharedMemoryBytes int64
	// User is UID or UID:GID; empty leaves it to the image.
	User                              string
	Groups                            []int64
	AddCapabilities, DropCapabilities []string
	ReadOnlyRoot                      bool
	// GPUs are the UUIDs of NVIDIA's GPUs and slices, or AllGPUs.
	GPUs []string
}

// Describe turns a request into what a supervisor needs to run it.
func (e Engine) Describe(request Request) (*shim.Container, error) {
	container := &shim.Container{Engine: e.Path, Name: request.Name, Init: e.Name == Podman}
	if e.Name == Podman && request.WorkingDir != "" {
		// Kubernetes and Docker create a missing working directory; Podman needs a volume there.
		container.MakeWorkdirArgs = []string{"--volume=" + request.WorkingDir}
	}
	// Without label=disable, SELinux would refuse every bind mount. The supervisor
	// keeps the log, so the engine need not.
	args := []string{"--network=host", "--pull=never", "--security-opt=label=disable", "--log-driver=none"}
	flag := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, "--"+name+"="+value)
			}
		}
	}
	gpuArgs, env := e.attachGPUs(request)
	args = append(args, gpuArgs...)
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		switch {
		case fitsEnvFile(name, entry):
			container.EnvFile = append(append(container.EnvFile, entry...), '\n')
		case steersClient(name):
			return nil, fmt.Errorf("the value of %s cannot be passed to %s: keep it to one line of text under 60 KiB", name, e.Name)
		default:
			container.CreateEnv = append(container.CreateEnv, entry)
			flag("env", name)
		}
	}
	flag("workdir", request.WorkingDir)
	flag("hostname", request.Hostname)
	flag("add-host", request.Hosts...)
	flag("user", request.User)
	flag("cap-add", request.AddCapabilities...)
	flag("cap-drop", request.DropCapabilities...)
	for _, group := range request.Groups {
		flag("group-add", strconv.FormatInt(group, 10))
	}
	for _, mount := range request.Mounts {
		flag("mount", mountOption(mount))
	}
	if request.MemoryBytes > 0 {
		flag("memory", strconv.FormatInt(request.MemoryBytes, 10))
		flag("memory-swap", strconv.FormatInt(request.MemoryBytes, 10))
	}
	if request.SharedMemoryBytes > 0 {
		flag("shm-size", strconv.FormatInt(request.SharedMemoryBytes, 10))
	}
	if request.ReadOnlyRoot {
		flag("read-only", "true")
	}
	arguments := request.Args
	if len(request.Command) > 0 {
		flag("entrypoint", request.Command[0])
		arguments = slices.Concat(request.Command[1:], request.Args)
	}
	container.CreateArgs = slices.Concat(args, []string{request.ImageID}, arguments)
	return container, nil
}

// AllGPUs stands for every GPU of the machine.
const AllGPUs = "all"

// attachGPUs overrules the variable with which CUDA's images ask NVIDIA's runtime for every GPU.
func (e Engine) attachGPUs(request Request) (args, env []string) {
	const variable = "NVIDIA_VISIBLE_DEVICES="
	env = slices.DeleteFunc(slices.Clone(request.Env), func(entry string) bool { return strings.HasPrefix(entry, variable) })
	list := strings.Join(request.GPUs, ",")
	switch {
	case e.Name == Podman || list == "":
		for _, uuid := range request.GPUs {
			args = append(args, "--device=nvidia.com/gpu="+uuid)
		}
		list = "void"
	case list == AllGPUs:
		args = []string{"--gpus=all"}
	default:
		args = []string{`--gpus="device=` + list + `"`} // Docker reads it as CSV
	}
	return args, append(env, variable+list)
}

func fitsEnvFile(name, entry string) bool {
	return len(entry) <= maxEnvFileLine && utf8.ValidString(entry) && !strings.ContainsAny(entry, "\r\n") &&
		!strings.HasPrefix(name, "#") && !strings.ContainsFunc(name, unicode.IsSpace)
}

// steersClient reports whether a variable could change what the engine's client
// does on the host. What does not fit a file travels in that client's environment.
func steersClient(name string) bool {
	if _, inherited := os.LookupEnv(name); inherited || strings.HasSuffix(name, "*") {
		return true
	}
	prefixes := []string{"LD_", "DYLD_", "DOCKER_", "CONTAINER_", "CONTAINERS_", "PODMAN_", "XDG_", "BASH_"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// mountOption quotes as CSV, which both engines parse, so that any path is safe.
func mountOption(mount shim.Mount) string {
	fields := []string{"type=bind", "source=" + mount.Source, "target=" + mount.Target}
	if mount.ReadOnly {
		fields = append(fields, "readonly")
	}
	var option strings.Builder
	_ = csv.NewWriter(&option).WriteAll([][]string{fields})
	return strings.TrimSuffix(option.String(), "\n")
}
