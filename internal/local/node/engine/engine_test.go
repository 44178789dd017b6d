package engine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

func TestDetect(t *testing.T) {
	const noDaemon = "echo 'Cannot connect to the daemon' >&2; exit 1"
	for _, test := range []struct{ docker, podman, want string }{
		{"true", "true", Docker},
		{noDaemon, "true", Podman},
		{"echo podman version 5", "", Podman},
		{noDaemon, "", "no container engine works (docker: Cannot connect to the daemon; podman: not found in PATH)"},
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		for name, script := range map[string]string{Docker: test.docker, Podman: test.podman} {
			if script == "" {
				continue
			}
			if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		engine, err := Detect(t.Context())
		got := engine.Name
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestQualify(t *testing.T) {
	for image, want := range map[string]string{
		"python:3.12": "docker.io/library/python:3.12", "pytorch/pytorch": "docker.io/pytorch/pytorch",
		"localhost/mine": "localhost/mine", "ghcr.io/a/b": "ghcr.io/a/b", "registry:5000/a": "registry:5000/a",
	} {
		if got := qualify(image); got != want {
			t.Errorf("%s: got %s", image, got)
		}
	}
}

func TestDescribe(t *testing.T) {
	container, err := Engine{}.Describe(Request{
		ImageID: "abc", Command: []string{"python", "-u"}, Args: []string{"train.py"}, MemoryBytes: 1024,
		Env:    []string{"TOKEN=secret", "KEY=secret\nlines"},
		Mounts: []shim.Mount{{Source: "/a, b", Target: "/c", ReadOnly: true}},
	})
	if err != nil {
		t.Fatal(err)
	}
	args := strings.Join(container.CreateArgs, " ")
	for _, want := range []string{"--env=KEY ", "--memory=1024", `--mount=type=bind,"source=/a, b",target=/c,readonly`, "--entrypoint=python abc -u train.py"} {
		if !strings.Contains(args, want) {
			t.Errorf("%q lacks %q", args, want)
		}
	}
	if strings.Contains(args, "secret") || string(container.EnvFile) != "TOKEN=secret\nNVIDIA_VISIBLE_DEVICES=void\n" || !slices.Equal(container.CreateEnv, []string{"KEY=secret\nlines"}) {
		t.Errorf("got %+v", container)
	}
	if _, err := (Engine{}).Describe(Request{Env: []string{"DOCKER_CONFIG=a\nb"}}); err == nil {
		t.Error("a pod's variable reached the engine's client")
	}
}

func TestAContainerGetsOnlyItsGPUs(t *testing.T) {
	for _, test := range []struct{ engine, gpus, flags, variable string }{
		{Docker, "GPU-a MIG-b", `--gpus="device=GPU-a,MIG-b"`, "GPU-a,MIG-b"},
		{Docker, AllGPUs, "--gpus=all", "all"},
		{Docker, "", "", "void"},
		{Podman, "GPU-a MIG-b", "--device=nvidia.com/gpu=GPU-a --device=nvidia.com/gpu=MIG-b", "void"},
	} {
		container, err := Engine{Name: test.engine}.Describe(Request{ImageID: "abc", GPUs: strings.Fields(test.gpus), Env: []string{"NVIDIA_VISIBLE_DEVICES=7"}})
		if err != nil || !strings.HasSuffix(strings.Join(container.CreateArgs, " "), strings.TrimRight("none "+test.flags, " ")+" abc") ||
			string(container.EnvFile) != "NVIDIA_VISIBLE_DEVICES="+test.variable+"\n" {
			t.Errorf("%+v: got %+v, %v", test, container, err)
		}
	}
}
