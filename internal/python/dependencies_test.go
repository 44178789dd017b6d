package python

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// describe words all that was read, with ROOT for the project's folder.
func describe(r Request) string {
	d := r.Dependencies
	parts := []string{d.Source + ":"}
	for i, line := range installerLines(d.requirements) {
		parts = append(parts, strings.TrimSuffix(line+";"+d.requirements[i].marker, ";"))
	}
	for _, line := range installerLines(d.constraints) {
		parts = append(parts, "-c "+line)
	}
	parts = slices.Concat(parts, d.options, []string{d.python.String(), d.index.url}, d.index.extraURLs, d.index.findLinks, d.Expose("COPY", nil))
	return strings.ReplaceAll(strings.Join(strings.Fields(strings.Join(parts, " ")), " "), fileURL(r.Root), "ROOT")
}

func TestDeclarations(t *testing.T) {
	const project = "[project]\nname = 'my.app'\nrequires-python = '>=3.9'\ndependencies = ['a>=1']\n" +
		"[project.optional-dependencies]\ngpu = ['b']\nall = ['my-app[gpu,all]', 'c']\nother = ['no']\n"
	for name, c := range map[string]struct {
		files         tree
		want, warning string
	}{
		"nothing":      {files: tree{"pyproject.toml": "[tool.ruff]\n"}, want: ":"},
		"inline first": {files: tree{"train.py": "#!/bin/python\r\n# /// script\r\n# requires-python = '>=3.9'\r\n# dependencies = [\r\n#   'a',\r\n#\r\n# ]\r\n# ///\r\n", "requirements.txt": "no"}, want: "train.py: a Python >=3.9"},
		"inline, open": {files: tree{"train.py": "# /// script\n# dependencies = ['a']\nimport a"}, want: ":", warning: "train.py:1: this block is not read"},
		"requirements": {
			files: tree{"pyproject.toml": project, "requirements.txt": "# note\nMy_Pkg [X, y] (>= 1.0, <2)  # why\nb==1.* ; os_name == 'nt'\nc==1 \\\n  --hash=sha256:1 \\\n  --hash sha256:2\n"},
			want:  "requirements.txt: my-pkg[x,y]>=1.0,<2 b==1.*;os_name == 'nt' c==1 --hash=sha256:1 --hash=sha256:2",
		},
		"PowerShell": {files: tree{"requirements.txt": utf16("a==1\r\nb\r\n")}, want: "requirements.txt: a==1 b"},
		"includes":   {files: tree{"requirements.txt": "-r more/x.txt\n-cpins.txt", "more/x.txt": "a\n--requirement=../requirements.txt", "pins.txt": "a<2"}, want: "requirements.txt: a -c a<2"},
		"options": {
			files: tree{"requirements.txt": "-i http://i/s?a=b --extra-index-url=http://e\n--pre\n-f wheels\n--only-binary :all:\n", "wheels/x": ""},
			want:  "requirements.txt: --pre --only-binary=:all: http://i/s?a=b http://e ROOT/wheels",
		},
		"URLs": {
			files: tree{"requirements.txt": "a @ http://h/a.zip ; os_name == 'posix'\ngit+http://h/b.git@v1#egg=b\nhttp://h/c.tar.gz\nw/d_e-1-py3-none-any.whl", "w/d_e-1-py3-none-any.whl": ""},
			want:  "requirements.txt: a @ http://h/a.zip;os_name == 'posix' b @ git+http://h/b.git@v1#egg=b http://h/c.tar.gz d-e @ ROOT/w/d_e-1-py3-none-any.whl",
		},
		"URLs that constrain": {
			files: tree{"requirements.txt": "a\n-c pins.txt", "pins.txt": "git+http://h/b.git@v1#egg=b\n-e git+http://h/c.git#egg=c\nw/d-1-py3-none-any.whl", "w/d-1-py3-none-any.whl": ""},
			want:  "requirements.txt: a -c b @ git+http://h/b.git@v1#egg=b -c c @ git+http://h/c.git#egg=c -c d @ ROOT/w/d-1-py3-none-any.whl", warning: "not as an editable one",
		},
		"extras without a name": {files: tree{"requirements.txt": "./a-1.tar.gz[gpu]", "a-1.tar.gz": ""}, want: "requirements.txt: ROOT/a-1.tar.gz", warning: "NAME[gpu] @ "},
		"frozen in conda":       {files: tree{"requirements.txt": "a @ file:///gone/work"}, want: "requirements.txt: a", warning: "taken by name"},
		"itself":                {files: tree{"requirements.txt": "-e .[all]", "pyproject.toml": project, "src/app/__init__.py": ""}, want: "requirements.txt: a>=1 b c Python >=3.9 PYTHONPATH=COPY/src"},
		"its own library":       {files: tree{"requirements.txt": "./lib", "lib/setup.py": ""}, want: "requirements.txt: PYTHONPATH=COPY/lib", warning: "lib/setup.py is not run"},
		"pyproject":             {files: tree{"pyproject.toml": project + "[tool.setuptools.packages.find]\nwhere = ['code']"}, want: "pyproject.toml: a>=1 Python >=3.9 PYTHONPATH=COPY/code"},
		"dynamic":               {files: tree{"pyproject.toml": "[project]\ndynamic = ['dependencies']\n[tool.setuptools.dynamic]\ndependencies = {file = ['r.in']}", "r.in": "a"}, want: "pyproject.toml: a"},
		"computed":              {files: tree{"pyproject.toml": "[project]\ndynamic = ['dependencies']"}, want: "pyproject.toml:", warning: "are not read"},
		"Poetry": {
			files: tree{"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3.9'\na = '^0.2.1'\nb = {version = '~1.2', extras = ['x']}\nc = '*'\nd = '1.0'\ne = {git = 'x'}\nf = {version = '1', optional = true}"},
			want:  "pyproject.toml: a>=0.2.1,<0.3 b[x]>=1.2,<1.3 c d==1.0 Python >=3.9,<4", warning: "entry for e is not read",
		},
		"conda": {files: tree{"environment.yml": ""}, want: ":", warning: "environment.yml: its dependencies are not read"},
	} {
		r := c.files.request(t)
		warnings := strings.Join(r.Dependencies.Warnings, "\n")
		if got := describe(r); got != c.want || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%s:\n got %s (%s)\nwant %s (%s)", name, got, warnings, c.want, c.warning)
		}
	}
}

func TestTheNearestRequirementsAndAllTheyInclude(t *testing.T) {
	root := tree{"requirements.txt": "a", "jobs/requirements.txt": "-r ../requirements.txt", "jobs/x/t.py": ""}.create(t)
	for script, want := range map[string]string{"jobs/x/t.py": "[jobs/requirements.txt requirements.txt]", "": "[requirements.txt]"} {
		if d, err := ReadDependencies(root, script); err != nil || fmt.Sprint(d.Files) != want {
			t.Errorf("%q: got %+v, %v", script, d, err)
		}
	}
}

func TestAConstraintNeedsAName(t *testing.T) {
	_, err := ReadDependencies(tree{"requirements.txt": "-c pins.txt", "pins.txt": "http://h/a.tar.gz"}.create(t), "")
	wantError(t, err, "pins.txt:1: a constraint needs its package's name")
}

func TestBadDeclarations(t *testing.T) {
	for _, c := range [][3]string{
		{"requirements.txt", "a\nnumpy=1.26", `requirements.txt:2: "numpy=1.26" is not a requirement`},
		{"requirements.txt", "pip install a", "write it like numpy>=1.26"},
		{"requirements.txt", "a ; python < 3", "the marker cannot be read"},
		{"requirements.txt", "\n\n-r gone.txt", "requirements.txt:3: cannot read gone.txt"},
		{"requirements.txt", "-r http://me:secret@h/r.txt", "http://****@h/r.txt would make"},
		{"requirements.txt", "--pre torch", "put torch on a line of its own"},
		{"requirements.txt", "--upgrade", "is not an option"},
		{"requirements.txt", "./gone.whl", "gone.whl does not exist"},
		{"requirements.txt", "a\x00", "save it as UTF-8"},
		{"requirements.txt", strings.Repeat("a\n", maxRequirements+1), "more than 5000"},
		{"requirements.txt", strings.Repeat(" ", maxFileSize+1), "over the limit of 8 MiB"},
		{"pyproject.toml", "[project]\ndependencies = [\n'a',\n'b c']", "pyproject.toml:4: "},
		{"pyproject.toml", "[project]\ndependencies = 'a'", "pyproject.toml:2: this value has the wrong type"},
		{"pyproject.toml", "[project]\nrequires-python = '3.11'", "pyproject.toml:2: requires-python"},
		{"train.py", "\n# /// script\n# dependencies = [a]\n# ///", "train.py:3: "},
	} {
		root := tree{"train.py": ""}.create(t)
		tree{c[0]: c[1]}.createIn(t, root)
		_, err := ReadDependencies(root, "train.py")
		wantError(t, err, c[2])
	}
}
