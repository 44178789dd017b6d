package python

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzSource(f *testing.F) {
	fuzztest.Files(f, "../../examples/spirals/*.py")
	fuzztest.Texts(f, "from .a import (b,\n c)\nx = f'{y!r:{z}}' '''\\\n", "# /// script\n# dependencies = []\n# ///\n")
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Count(text, "\n") + 1
		for _, statement := range parseSource("f", text).imports {
			if statement.module == "" || statement.line > lines {
				t.Errorf("got %+v", statement)
			}
		}
		if start, block, closed := inlineBlock(text); start > lines || closed && (start == 0 || start+strings.Count(block, "\n") >= lines) {
			t.Errorf("its block is %q, from line %d", block, start)
		}
	})
}

func FuzzCell(f *testing.F) {
	fuzztest.Texts(f, "%pip install a\n!ls \\\n -l\na: int = 1; b = c = 2\n(d, *e), f.g = h\n", "%%time\nif a:\n  x = !pwd\n")
	f.Fuzz(func(t *testing.T, cell string) {
		if code, _ := withoutMagics(cell); strings.Count(code, "\n") > strings.Count(cell, "\n") {
			t.Errorf("its code has more lines: %q", code)
		}
		for _, name := range assignedIn(cell) {
			if name == "" || !strings.Contains(cell, name) {
				t.Errorf("it assigns %q", name)
			}
		}
	})
}

func FuzzRequirement(f *testing.F) {
	f.Add(`A_b[c, d] (>=1.0,!=1.5.*,~=1.2) ; python_version < "3.11" and (os_name != 'nt' or "x" not in extra)`, "1!2.0rc1.post2+cpu")
	f.Add("a @ https://example.invalid/a.whl ; extra == 'b'", "3.9")
	f.Add("a@;", "")
	f.Add("a @ b ;c ; extra == 'd'", "")
	f.Add("^0.1.2, ~1, 2.*", "")
	f.Fuzz(func(t *testing.T, text, version string) {
		if versions, ok := poetryVersions(text); ok {
			if _, err := parseRequirement("a" + versions); err != nil && !strings.ContainsAny(versions, ";()") {
				t.Errorf("Poetry's becomes %q: %v", versions, err)
			}
		}
		r, err := parseRequirement(text)
		if err != nil {
			return
		}
		again, err := parseRequirement(r.String())
		if err != nil || again.name != r.name || again.url != r.url || again.versions.allow(version) != r.versions.allow(version) {
			t.Errorf("%q comes back as %q, %v", r, again, err)
		}
		if _, err := markerHolds(r.marker, map[string]string{"python_version": version}, version); err != nil {
			t.Errorf("its marker was accepted, and then: %v", err)
		}
	})
}

func FuzzDependencies(f *testing.F) {
	fuzztest.Files(f, "../../examples/p*/requirements.txt")
	fuzztest.Texts(f, "-i URL\na==1 \\\n --hash=sha256:00 # b\n-r more.txt\n-e .\nc @ URL\n-e git+URL#egg=d\n--bad URL",
		"[project]\nname = 'a'\nrequires-python = '>=3'\ndependencies = ['b>1', 'c @ URL']\n[tool.uv.sources]\nb = {git = 'URL'}\n[[tool.uv.index]]\nurl = 'URL'\n",
		"[tool.poetry.dependencies]\npython = '^3.9'\na = {version = '~1', extras = ['b'], python = '<4'}\nc = [{url = 'URL'}]\n")
	f.Fuzz(func(t *testing.T, text string) {
		const password = "hunter2"
		if strings.Contains(text, password) {
			return
		}
		text = strings.ReplaceAll(text, "URL", "https://me:"+password+"@example.invalid/a")
		for _, name := range []string{"requirements.txt", "pyproject.toml"} {
			found, err := ReadDependencies(tree{name: text, "more.txt": "e\n-r requirements.txt"}.create(t), "")
			said := fmt.Sprint(err)
			if err == nil {
				said = fmt.Sprint(found.Warnings)
				if slices.ContainsFunc(slices.Concat(found.Files, found.ImportPaths), func(path string) bool { return !filepath.IsLocal(path) }) {
					t.Errorf("%q or %q leave the project", found.Files, found.ImportPaths)
				}
			}
			if strings.Contains(said, password) {
				t.Errorf("as %s: %s", name, said)
			}
		}
	})
}

func FuzzReadINI(f *testing.F) {
	fuzztest.Texts(f, "; a\n[global]\nindex-url = a\nextra:\n  b\n  c\n[other]\nd = e\n")
	f.Fuzz(func(t *testing.T, text string) {
		sections := map[string]map[string]string{"global": {}}
		readINI(text, sections, strings.TrimSpace)
		for key, value := range sections["global"] {
			if len(sections) > 1 || !strings.Contains(text, "global") || strings.Contains(key+value, "\n") {
				t.Errorf("got %q", sections)
			}
		}
	})
}
