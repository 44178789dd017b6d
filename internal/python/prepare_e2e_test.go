//go:build e2e

package python

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestASatisfiedPythonIsUsedSilently(t *testing.T) {
	m := newMachine(t, "pip")
	r := m.request(tree{"requirements.txt": "torch==1.0\nsmall; os_name == 'nt'", "train.py": "import os, sys, json, torch\nfrom __future__ import x"})
	if got := m.prepare(r); *got != (Environment{Python: m.base + "/bin/python"}) || fmt.Sprint(r.Progress) != "" || isFolder(m.cache) {
		t.Errorf("got %+v\n%s", got, r.Progress)
	}
	_, err := Prepare(t.Context(), m.request(tree{"train.py": "import os, data", "data.py": "\nimport small"}))
	wantError(t, err, "data.py:2: the module small is not in "+m.base, "requirements.txt", "activate an environment")
}

func TestOnlyWhatIsMissingIsInstalled(t *testing.T) {
	withEachInstaller(t, func(m *machine) {
		m.env = append(m.env, "PIP_USER=1", "PIP_TARGET="+m.home+"/astray", "PIP_PREFIX=")
		files := tree{"requirements.txt": "torch[more]\nvision\n-c pins.txt", "pins.txt": "small<2", "train.py": "import vision"}
		built := m.prepare(m.request(files), "torch=1.0+cpu", "vision=1.0", "small=1.0")
		if !built.Built || m.downloaded("torch") || m.downloaded("cuda") || isFolder(m.home+"/astray") {
			m.Errorf("got %+v after downloading %q", built, m.downloads)
		}
		if got := m.output(filepath.Dir(built.Python)+"/torchrun", "vision"); got != "1.0" {
			m.Errorf("the base's command printed %q", got)
		}
		again := m.request(files)
		if reused := m.prepare(again); *reused != *built || fmt.Sprint(again.Progress) != "" {
			m.Errorf("got %+v\n%s", reused, again.Progress)
		}

		site, err := (&layer{dir: m.base}).siteFolder()
		check(m.T, err)
		check(m.T, errors.Join(os.RemoveAll(site+"/torch-1.0+cpu.dist-info"), os.Remove(site+"/torch.py")))
		if repaired := m.prepare(m.request(files), "torch=2.0", "vision=2.0"); *repaired != *built {
			m.Errorf("after the base lost torch, got %+v", repaired)
		}
	})
}

func TestTheUsersEnvironmentIsNeverChanged(t *testing.T) {
	withEachInstaller(t, func(m *machine) {
		m.prepare(m.request(tree{"requirements.txt": "latest"}), "torch=2.0", "cuda=1.0")
		if got := m.output(m.base+"/bin/python", "-uc", "import torch; print(torch.version); import latest"); !strings.HasPrefix(got, "1.0+cpu\nTraceback") {
			m.Errorf("the base printed %q", got)
		}
	})
}

func TestEachInstallerTakesTheOthersSettings(t *testing.T) {
	withEachInstaller(t, func(m *machine) {
		m.env = setenv(m.env, "PIP_INDEX_URL", "")
		if isFile(m.home + "/bin/uv") {
			tree{".config/pip/pip.conf": "[global]\nfind-links = /gone\nindex-url = " + m.index}.createIn(m.T, m.home)
		} else {
			tree{".config/uv/uv.toml": fmt.Sprintf("[[index]]\nurl = %q\ndefault = true", m.index)}.createIn(m.T, m.home)
		}
		m.prepare(m.request(tree{"requirements.txt": "small"}), "small=2.0")
	})
}

func TestHashesWheelsAndVariables(t *testing.T) {
	withEachInstaller(t, func(m *machine) {
		m.env = append(m.env, "PIP_INDEX_URL=http://127.0.0.1:1", "TOKEN=secret")
		index := "--pre\n--only-binary :all:\n-i " + strings.Replace(m.index, "secret", "${TOKEN}", 1) + "\n"
		hash := fmt.Sprintf("small==1.0 --hash=sha256:%x", sha256.Sum256(m.wheels["small-1.0-py3-none-any.whl"]))
		m.prepare(m.request(tree{"requirements.txt": index + hash}), "small=1.0")
		_, err := Prepare(m.Context(), m.request(tree{"requirements.txt": index + strings.Replace(hash, "1.0", "2.0", 1)}))
		wantError(m.T, err, "does not have the hash")
		file, content := wheel("torch", "1.0+cpu")
		m.prepare(m.request(tree{"requirements.txt": "--no-index\n./w/" + file, "w/" + file: string(content)}), "torch=1.0+cpu")
	})
}

func TestConcurrentAndInterruptedRuns(t *testing.T) {
	withEachInstaller(t, func(m *machine) {
		files := tree{"requirements.txt": "small"}
		ctx, cancel := context.WithCancel(m.Context())
		m.mutex.Lock()
		m.onRequest = cancel
		m.mutex.Unlock()
		if _, err := Prepare(ctx, m.request(files)); !errors.Is(err, context.Canceled) {
			m.Fatalf("got %v", err)
		}
		// kill -9 leaves a folder too.
		lock := namesIn(m.cache)[0]
		tree{"bin/python": "half"}.createIn(m.T, filepath.Join(m.cache, strings.TrimSuffix(lock, ".lock")))

		requests := []Request{m.request(files), m.request(files), m.request(files)}
		var group sync.WaitGroup
		for _, r := range requests {
			group.Go(func() {
				if _, err := Prepare(m.Context(), r); err != nil {
					m.Error(err)
				}
			})
		}
		group.Wait()
		if builders := slices.DeleteFunc(requests, func(r Request) bool { return !strings.Contains(fmt.Sprint(r.Progress), "Installing what") }); len(builders) != 1 {
			m.Errorf("%d runs built the environment", len(builders))
		}
		m.prepare(m.request(files), "small=2.0")
	})
}

func TestAPodGetsItsFramework(t *testing.T) {
	withEachInstaller(t, func(m *machine) {
		m.env = setenv(m.env, "HOME", "")
		r := m.request(tree{"train.py": "import torch, lightning, unknown\ntry: import tensorflow\nexcept ImportError: pass"})
		r.InPod = true
		m.prepare(r, "lightning=1.0", "torch=1.0+cpu")
	})
}

func TestFailedInstallations(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	withEachInstaller(t, func(m *machine) {
		for _, c := range [][3]string{
			{"small\nnumpi", m.index, "requirements.txt:2: the package index http://****@"},
			{"small>=7", m.index, "has no small>=7 for Python 3."},
			{"vision==1.0\nlatest", m.index, "cannot be installed together"},
			{"small", closed.URL, closed.URL + " cannot be reached to install small; check the network"},
			{"small", strings.Replace(m.index, "secret", "wrong", 1), "credentials"},
		} {
			r := m.request(tree{"requirements.txt": c[0]})
			r.Env = setenv(r.Env, "PIP_INDEX_URL", c[1])
			_, err := Prepare(m.Context(), r)
			if err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(fmt.Sprint(err, r.Progress), "secret") {
				m.Errorf("got %v, want %q\n%s", err, c[2], r.Progress)
			}
		}
		if left, _ := filepath.Glob(m.cache + "/*/bin"); len(left) > 0 {
			m.Errorf("left %q", left)
		}
	})
}

func TestWithoutPip(t *testing.T) {
	m := newMachine(t, "neither")
	m.prepare(m.request(tree{"requirements.txt": "small"}), "small=2.0")

	site, err := (&layer{dir: m.base}).siteFolder()
	check(t, err)
	tree{"like-debian.pth": "import sys; sys.modules['ensurepip'] = None"}.createIn(t, site)
	r := m.request(tree{"requirements.txt": "vision"})
	r.InPod = true
	_, err = Prepare(t.Context(), r)
	wantError(t, err, "lacks vision, and there is neither pip nor uv", "--image")
}

func TestRequiresPython(t *testing.T) {
	m := newMachine(t, "pip")
	files := tree{"pyproject.toml": "[project]\nrequires-python = '>=3.30'"}
	_, err := Prepare(t.Context(), m.request(files))
	wantError(t, err, "pyproject.toml:2: Python >=3.30 is required, but there is only "+m.base, "uv python install")

	pretend := "import sys; sys.version_info = (3, 30, 1, 'final', 0); sys.executable = '/future/python'"
	tree{"bin/python3.30": fmt.Sprintf("#!/bin/sh\nexec '%s/bin/python' -c \"%s\n$2\"", m.base, pretend)}.createIn(t, m.home)
	if got := m.prepare(m.request(files)); got.Python != "/future/python" {
		t.Errorf("got %+v", got)
	}
}

// The reference is the packaging library that pip carries.
func TestVersionsAgreeWithPip(t *testing.T) {
	versions := strings.Fields("1 1.0 1.0.0 1.0.1 1.0.0.1 1.1 1.10 2.0 1.0a1 1.0b2 1.0rc1 1.0.dev1 1.0rc1.dev2 1.0.post1 1.0.post2 1.0+cpu 1.0+cu121 1.1a0+git12.nv24.7 1!0.5 2024.01.02")
	var cases [][3]string
	var script strings.Builder
	script.WriteString("from pip._vendor.packaging.specifiers import Specifier as S\n")
	for _, wanted := range append(strings.Fields("1.* 1.0.* 1.1.0.*"), versions...) {
		for _, operator := range strings.Fields("== != <= >= < > ~=") {
			isEquality := operator == "==" || operator == "!="
			if !(specifier{operator, wanted}).isValid() || !isEquality && strings.ContainsAny(wanted, "+*") {
				continue
			}
			for _, version := range versions {
				cases = append(cases, [3]string{version, operator, wanted})
				fmt.Fprintf(&script, "print(S(%q).contains(%q, True))\n", operator+wanted, version)
			}
		}
	}
	m := &machine{T: t, env: os.Environ()}
	answers := strings.Fields(m.output("python3", tree{"ask.py": script.String()}.create(t)+"/ask.py"))
	if len(answers) != len(cases) || len(cases) < 2000 {
		t.Fatalf("%d answers to %d questions: %s", len(answers), len(cases), answers)
	}
	for i, c := range cases {
		if got := (specifier{c[1], c[2]}).allows(c[0]); got != (answers[i] == "True") {
			t.Errorf("%s: got %v", c, got)
		}
	}
}
