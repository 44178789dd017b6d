//go:build e2e

package ipynb

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

type execution struct {
	log, copy string
	status    int
}

// execute runs cells with the active Python, which must have IPython. The first one has the parameters.
func execute(t *testing.T, parameters map[string]string, env []string, sources ...string) execution {
	t.Helper()
	dir := t.TempDir()
	var cells []any
	for i, source := range sources {
		tags := map[bool][]string{true: {ParametersTag}, false: {}}[i == 0]
		cells = append(cells, map[string]any{"cell_type": "code", "source": source, "metadata": map[string]any{"tags": tags}, "outputs": []string{"stale"}})
	}
	data, _ := json.Marshal(map[string]any{"nbformat": 4, "cells": cells})
	for name, content := range map[string][]byte{"a.ipynb": data, "code.py": []byte("raise SystemExit('shadowed')"), "own.py": []byte("word = 'mine'")} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := InstallRunner(filepath.Join(dir, "runner")); err != nil {
		t.Fatal(err)
	}
	words := Command("a.ipynb", parameters, []string{"--flag"})
	command := exec.CommandContext(t.Context(), words[0], words[1:]...)
	command.Dir, command.Env = dir, append(append(os.Environ(), "PYTHONPATH="+filepath.Join(dir, "runner"), "TRAINYARD_OUTPUT_DIR="+dir), env...)
	log, _ := command.CombinedOutput()
	executed, _ := os.ReadFile(filepath.Join(dir, "a.executed.ipynb"))
	if len(executed) > 0 && !json.Valid(executed) {
		t.Fatalf("the copy is not JSON:\n%s", executed)
	}
	return execution{string(log), string(executed), command.ProcessState.ExitCode()}
}

// want takes parts that must be there, and after a ! those that must not.
func want(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if unwanted, negated := strings.CutPrefix(part, "!"); strings.Contains(text, unwanted) == negated {
			t.Errorf("want %q in:\n%.4000s", part, text)
		}
	}
}

func TestParametersAreTypedAndNeverCode(t *testing.T) {
	values := map[string]string{
		"a": "3", "b": "1e-3", "c": "true", "d": "None", "e": `[1, {"k": null}]`, "f": `"3"`, "g": "007", "h": "'; exit(9) #\n!ls", "i": "NaN", "j": ".5", "k": "./x=y", "l": "",
	}
	run := execute(t, values, nil, "a = 0", "print([a, b, c, d, e, f, g, h, i, j, k, l])")
	want(t, run.log, `[3, 0.001, True, None, [1, {'k': None}], '3', '007', "'; exit(9) #\n!ls", 'NaN', 0.5, './x=y', '']`)
	want(t, run.copy, "injected-parameters", "!stale")
}

func TestOutputsReachTheLogAndTheCopy(t *testing.T) {
	run := execute(t, nil, nil, "import sys, own\nprint(own.word, sys.argv, __name__)", "!echo from-$((1+1))-shell", "%time 6 * 7", "'hid' + 'den';",
		"for i in range(3): print(f'\\rbar {i}', end='', file=sys.stderr)",
		"from IPython.display import *\nprint('cle' + 'ared'); clear_output(wait=True)\nshown = display(HTML('<b>' + 'old'), display_id=True)\nshown.update(HTML('<b>' + 'new'))",
		"display({'image/png': b'picture', 'application/json': [float('nan')]}, raw=True)", "import asyncio\nawait asyncio.sleep(0)",
		"for i in range(30_000): print(i, 'x' * 100)")
	want(t, run.log, "mine ['./a.ipynb', '--flag'] __main__\n", "from-2-shell", "\rbar 0\rbar 1\rbar 2", "!Out[", "!Traceback")
	want(t, run.copy, "from-2-shell", `"text/plain": "42"`, "!hidden", `"bar 2"`, "!bar 1", "<b>new", "!<b>old", "!cleared", "cGljdHVyZQ==", "log has the rest", `"29999 x`)
	if run.status != 0 || len(run.copy) > 2<<20 {
		t.Errorf("got status %d and a copy of %d bytes", run.status, len(run.copy))
	}
}

func TestEndsAsAScriptWould(t *testing.T) {
	for source, end := range map[string]struct {
		status int
		log    string
	}{
		"def f():\n  1 / 0\nf()":              {1, "File \"a.ipynb (cell 2)\", line 2, in f\n    1 / 0"},
		"%%capture\n1 / 0":                    {1, "ZeroDivisionError"},
		"x = (":                               {1, "SyntaxError"},
		"%nonsense":                           {1, "`%nonsense` not found"},
		"import sys; sys.exit(75)":            {75, "!Traceback"},
		"exit()":                              {0, "!To exit"},
		"import os; os.kill(os.getpid(), 15)": {-1, "!Traceback"},
	} {
		run := execute(t, map[string]string{"a": "1"}, nil, "a = 0", source, "print('went' + ' on')")
		want(t, run.log, end.log, "!went on", "!in run_code")
		if want(t, run.copy, "injected-parameters"); run.status != end.status {
			t.Errorf("%q: got status %d, want %d", source, run.status, end.status)
		}
		if end.status == 1 {
			want(t, run.log, "trainyard: cell 2 of a.ipynb failed")
			want(t, run.copy, `"output_type": "error"`, `"status": "failed"`)
		}
	}
}

func TestCopyIsKeptWhileACellRuns(t *testing.T) {
	run := execute(t, nil, nil, "print('ear' + 'lier')", "import os, time\nwhile 'ear' + 'lier' not in open('a.executed.ipynb').read(): time.sleep(0.05)\nos.kill(os.getpid(), 9)")
	want(t, run.copy, "earlier")
}

func TestOnlyTheFirstRankKeepsACopy(t *testing.T) {
	if run := execute(t, nil, []string{"LOCAL_RANK=1"}, "print('hello')\n1"); run.log != "hello\n" || run.copy != "" {
		t.Errorf("got %+v, want only the log", run)
	}
}
