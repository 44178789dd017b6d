package python

import (
	"path/filepath"
	"testing"
)

func TestWhatSatisfiesARequirement(t *testing.T) {
	root := tree{
		"first/torch-2.1.0+cpu.dist-info/METADATA": "",
		"later/torch-9.dist-info/METADATA":         "",
		"later/Old_Style.egg-info/PKG-INFO":        "Name: Old.Style\nVersion: 1.0rc1\n",
		"later/tensorflow_cpu-2.19.0.dist-info/x":  "",
		"later/git-1.dist-info/direct_url.json":    `{"url": "http://h/g.git", "vcs_info": {"vcs": "git", "requested_revision": "v1", "commit_id": "abc"}}`,
		"later/app-1.dist-info/METADATA": "Requires-Dist: absent\nRequires-Dist: torch>=2; extra == 'Has_It'\nRequires-Dist: absent; extra == 'lacks'\n" +
			"Requires-Dist: app[lacks,all]; extra == 'all'\nRequires-Dist: absent; extra == 'has-it' and os_name == 'nt'\n\nRequires-Dist: text; extra == 'has-it'",
	}.create(t)
	have := (&interpreter{path: []string{filepath.Join(root, "first"), filepath.Join(root, "later")}, markers: map[string]string{"os_name": "posix"}}).installed()
	for want, requirements := range map[bool][]string{
		true: {
			"torch==2.1", "Torch==2.1.0+cpu", "torch~=2.0", "torch==2.1.*", "torch<=2.1", "torch!=2.10.*", "old-style>=0.9", "old_style==1.0.*",
			"tensorflow>=2", "app", "app[has-it]", "git @ git+http://h/g.git@v1", "git @ git+http://h/g.git@abc",
		},
		false: {
			"absent", "torch>2.1", "torch==2.1.0+cu121", "torch~=2.0.0", "torch>=2.10", "old-style>=1.0", "old-style<1.0",
			"app[lacks]", "app[all]", "git @ git+http://h/g.git@v2", "torch @ http://h/t.whl",
		},
	} {
		for _, text := range requirements {
			r, err := parseRequirement(text)
			if got := len(have.unmet([]requirement{r})) == 0; got != want || err != nil {
				t.Errorf("%s: satisfied is %v, %v", text, got, err)
			}
		}
	}
	pin := []requirement{{name: "torch", versions: specifiers{{"<", "2"}}}}
	if unused := (wishes{[]requirement{{name: "app"}}, pin}).unmet(have); len(unused) != 0 {
		t.Errorf("a constraint on an unused package is unmet: %v", unused)
	}
	if used := (wishes{[]requirement{{name: "app", extras: []string{"has-it"}}}, pin}).unmet(have); len(used) != 1 {
		t.Errorf("a constraint on a used package gave %v", used)
	}
}

func TestMarkers(t *testing.T) {
	values := map[string]string{"python_version": "3.10", "sys_platform": "linux", "platform_release": "6.1.0-amd64"}
	for marker, want := range map[string]bool{
		`python_version > "3.9"`: true, `"3.9">=python_version`: false, `python_version == '3.*'`: true,
		`sys_platform == "linux" or sys_platform == "darwin" and python_version < "3"`:   true,
		`(sys_platform == "linux" or sys_platform == "darwin") and python_version < "3"`: false,
		`'amd' in platform_release`: true, `sys_platform not in "linux darwin"`: false, `extra == "x"`: false,
	} {
		if got, err := markerHolds(marker, values, ""); got != want || err != nil {
			t.Errorf("%s: got %v, %v", marker, got, err)
		}
	}
	for _, marker := range []string{`(os_name == "a"`, `os_name = "a"`, `os_name == "a" b`, `os_name`, `os_name == "a`} {
		_, err := markerHolds(marker, values, "")
		wantError(t, err, "cannot be read")
	}
}
