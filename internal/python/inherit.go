package python

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// create makes an empty environment that imports the base's packages after its own.
func (l *layer) create(ctx context.Context) error {
	if err := os.RemoveAll(l.dir); err != nil {
		return l.cannotWrite(err)
	}
	// Without pip it needs no ensurepip, which Debian leaves out.
	if output, err := l.run(ctx, nil, l.Env, l.base.executable, "-I", "-m", "venv", "--without-pip", l.dir); err != nil {
		if ctx.Err() != nil || output.mentions(signsOfFullDisk...) {
			return l.explain(ctx, output, "")
		}
		return fmt.Errorf("%s cannot make a virtual environment: %s; %s", l.base, output.lastLine(),
			l.fix("install its venv module, or activate an environment that has the packages", "name an image that has the packages with --image"))
	}
	// --system-site-packages would skip a base that is itself a virtual environment.
	// Hexadecimal keeps the file ASCII, as Python reads it in the locale's encoding.
	var lines strings.Builder
	for _, folder := range l.base.siteFolders {
		fmt.Fprintf(&lines, "import os, site; site.addsitedir(os.fsdecode(bytes.fromhex('%x')))\n", folder)
	}
	site, err := l.siteFolder()
	if err == nil {
		err = os.WriteFile(filepath.Join(site, "zz-trainyard-base.pth"), []byte(lines.String()), 0o644)
	}
	return l.cannotWrite(err)
}

func (l *layer) siteFolder() (string, error) {
	for _, name := range namesIn(filepath.Join(l.dir, "lib")) {
		if folder := filepath.Join(l.dir, "lib", name, "site-packages"); isFolder(folder) {
			return folder, nil
		}
	}
	return "", errors.New("it has no site-packages")
}

// withStandIns runs an installer while the environment holds a stand-in, with metadata
// and no files, for each of the base's packages. uv looks nowhere else, and would
// download them again. An installer that needs another version removes only the stand-in.
func (l *layer) withStandIns(install func() error) error {
	site, err := l.siteFolder()
	if err != nil {
		return l.cannotWrite(err)
	}
	own := (&interpreter{path: []string{site}}).installed().packages
	var made []string
	defer func() {
		for _, dir := range made {
			if isFile(filepath.Join(dir, standInFile)) {
				_ = os.RemoveAll(dir)
			}
		}
	}()
	for name, found := range l.inherited.packages {
		// A package that is wanted from a URL must not seem to be there.
		if _, has := own[name]; has || !isVersion(found.version) ||
			slices.ContainsFunc(l.requirements, func(r requirement) bool { return r.name == name && r.url != "" && !found.cameFrom(r.url) }) {
			continue
		}
		dir := filepath.Join(site, strings.ReplaceAll(name, "-", "_")+"-"+found.version+".dist-info")
		made = append(made, dir)
		if err := l.writeStandIn(dir, found); err != nil {
			return l.cannotWrite(err)
		}
	}
	return install()
}

const standInFile = "trainyard-stand-in"

func (l *layer) writeStandIn(dir string, found distribution) error {
	var metadata, record strings.Builder
	fmt.Fprintf(&metadata, "Metadata-Version: 2.1\nName: %s\nVersion: %s\n", found.name, found.version)
	for _, extra := range found.headers()["Provides-Extra"] {
		fmt.Fprintf(&metadata, "Provides-Extra: %s\n", extra)
	}
	for _, r := range found.requires() {
		// What the package does without today stays away: conda's torch names wheels of CUDA that it does not use.
		if always, _ := markerHolds(r.marker, l.base.markers, ""); r.url == "" && (!always || l.inherited.satisfies(r, map[string]bool{})) {
			fmt.Fprintf(&metadata, "Requires-Dist: %s\n", strings.TrimSuffix(r.String()+" ; "+r.marker, " ; "))
		}
	}
	for _, name := range []string{"METADATA", standInFile, "RECORD"} {
		fmt.Fprintf(&record, "%s/%s,,\n", filepath.Base(dir), name)
	}
	return errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, standInFile), nil, 0o644),
		os.WriteFile(filepath.Join(dir, "METADATA"), []byte(metadata.String()), 0o644),
		os.WriteFile(filepath.Join(dir, "RECORD"), []byte(record.String()), 0o644))
}

// inheritPrograms lets the base's commands, such as torchrun, see the environment's packages.
func (l *layer) inheritPrograms() error {
	for _, found := range l.inherited.packages {
		text, _ := readText(filepath.Join(found.metadata, "entry_points.txt"))
		commands := map[string]string{}
		readINI(text, map[string]map[string]string{"console_scripts": commands}, strings.TrimSpace)
		for name, target := range commands {
			target, _, _ = strings.Cut(target, "[")
			module, function, ok := strings.Cut(strings.ReplaceAll(target, " ", ""), ":")
			file := filepath.Join(l.dir, "bin", name)
			if !ok || strings.Contains(name, "/") || isFile(file) {
				continue
			}
			// To the shell the second line is a command, and to Python a string. A shebang cannot hold spaces.
			first, _, _ := strings.Cut(function, ".")
			script := fmt.Sprintf("#!/bin/sh\n'''exec' \"${0%%/*}/python\" \"$0\" \"$@\"\n' '''\nimport sys\nfrom %s import %s\n"+
				"if __name__ == '__main__':\n    sys.exit(%s())\n", module, first, function)
			if err := os.WriteFile(file, []byte(script), 0o755); err != nil {
				return err
			}
		}
	}
	return nil
}
