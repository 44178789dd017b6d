package python

import (
	"slices"
	"strings"
	"testing"
)

func TestConfiguredIndex(t *testing.T) {
	home := tree{
		".pip/pip.conf":        "[global]\nindex-url = http://old\n",
		".config/pip/pip.conf": "# note\r\n[global]\r\nindex_url: http://user\r\nextra-index-url =\r\n  http://a\r\n  http://b\r\n[download]\r\nindex-url = http://no\r\n",
		"venv/pip.conf":        "[install]\nindex-url = http://venv\n",
		"uv.toml":              "[[index]]\nurl = 'http://extra'\n[[index]]\nurl = 'http://uv'\ndefault = true\n",
	}.create(t)
	for want, env := range map[string][]string{
		"http://user":   nil,
		"http://venv":   {"VIRTUAL_ENV=" + home + "/venv"},
		"http://pip":    {"PIP_INDEX_URL=http://pip", "UV_INDEX_URL=http://no"},
		"http://x/?a=b": {"UV_DEFAULT_INDEX=mine=http://x/?a=b"},
		"http://uv":     {"PIP_CONFIG_FILE=/dev/null", "UV_CONFIG_FILE=" + home + "/uv.toml"},
		"":              {"PIP_CONFIG_FILE=/dev/null", "UV_NO_CONFIG=1"},
	} {
		if got := ConfiguredIndex(append(env, "HOME="+home)); got != want {
			t.Errorf("%q: got %q, want %q", env, got, want)
		}
	}
	if got := readPipConfig([]string{"HOME=" + home}, "").settings().extraURLs; !slices.Equal(got, []string{"http://a", "http://b"}) {
		t.Errorf("got %q", got)
	}
}

func TestCredentialsAreHiddenAcrossWrites(t *testing.T) {
	var shown strings.Builder
	output := &transcript{shown: &shown}
	for _, piece := range []string{"at http://me:p@", "ss@h/a@b and http://h/?x=1&token=", "secret, b @ http://h\n"} {
		_, _ = output.Write([]byte(piece))
	}
	if want := "  at http://****@h/a@b and http://h/?x=1&token=**** b @ http://h\n"; shown.String() != want {
		t.Errorf("got %q, want %q", &shown, want)
	}
}

func TestActivate(t *testing.T) {
	env := []string{"PATH=/bin:/env/bin", "A=1"}
	if got := Activate("/env/bin/python", env); !slices.Equal(got, []string{"A=1", "PATH=/env/bin:/bin"}) || env[0] != "PATH=/bin:/env/bin" {
		t.Errorf("got %q from %q", got, env)
	}
}

func TestAMissingOrBrokenInterpreter(t *testing.T) {
	root := tree{"venv/bin/python": "#!/bin/sh\necho 'No module named encodings' >&2; exit 1", "other/python": "#!/bin/sh\necho hello"}.create(t)
	for want, r := range map[string]Request{
		"neither python3 nor python is on PATH; install": {},
		"has Python with --image":                        {InPod: true},
		"python3.99 is not on PATH":                      {Python: "python3.99"},
		"venv/bin/python: No module named encodings; ":   {Env: []string{"VIRTUAL_ENV=" + root + "/venv"}},
		"does not answer as Python does":                 {Python: root + "/other/python"},
	} {
		r.Env = append(r.Env, "PATH="+root)
		_, err := Prepare(t.Context(), r)
		wantError(t, err, want)
	}
}

func TestAFullDiskIsExplained(t *testing.T) {
	l := &layer{Request: Request{Cache: "/cache", Dependencies: &Dependencies{}}}
	output := &transcript{lines: []string{"Caused by: No space left", "  on device (os error 28)"}}
	wantError(t, l.explain(t.Context(), output, ""), "the disk filled up", "/cache; free some space")
}

func TestOnlyARefusalIsBlamedOnCredentials(t *testing.T) {
	l := &layer{Request: Request{Dependencies: &Dependencies{}}}
	for status, want := range map[string]string{"401": "refused access", "403": "refused access", "404": "failed (ERROR: HTTP error 404"} {
		output := &transcript{lines: []string{"ERROR: HTTP error " + status + " while getting http://h/a-1-py3-none-any.whl"}}
		wantError(t, l.explain(t.Context(), output, ""), want)
	}
}
