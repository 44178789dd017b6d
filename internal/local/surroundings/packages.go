package surroundings

import (
	"encoding/json"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/python"
)

// packages lists what the Python on a PATH has installed, without starting it, and the folders of what is installed as editable.
func packages(env []string) (names, editable []string) {
	prefixes := []string{filepath.Join(python.Getenv(env, "HOME"), ".local")}
	for _, folder := range filepath.SplitList(python.Getenv(env, "PATH")) {
		if interpreter, err := filepath.EvalSymlinks(filepath.Join(folder, "python3")); err == nil {
			prefix := filepath.Dir(folder)
			prefixes, names = append(prefixes, prefix, filepath.Join(prefix, "local"), filepath.Dir(filepath.Dir(interpreter))), append(names, interpreter)
			break
		}
	}
	slices.Sort(prefixes)
	for _, prefix := range slices.Compact(prefixes) {
		sites, _ := fs.Glob(os.DirFS(prefix), "lib/python3*/*-packages") // the pattern is well formed
		for _, site := range sites {
			site = filepath.Join(prefix, site)
			entries, _ := os.ReadDir(site)
			// Only a .pth file can lead out of the site, by its lines or by the finder that it imports.
			hasFinder := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
				return strings.HasSuffix(entry.Name(), ".pth") && strings.Contains(entry.Name(), "editable")
			})
			for _, entry := range entries {
				switch path := filepath.Join(site, entry.Name()); {
				case strings.HasSuffix(path, ".pth"):
					editable = append(editable, outsideFolders(path)...)
				case strings.HasSuffix(path, "-info"):
					names = append(names, entry.Name())
					if hasFinder {
						editable = append(editable, editableProject(path)...)
					}
				}
			}
		}
	}
	return names, editable
}

// outsideFolders reads a .pth file. Another environment's packages are no code that is being edited.
func outsideFolders(pth string) (folders []string) {
	text, _ := os.ReadFile(pth) // Python passes over one that cannot be read too
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); (filepath.IsAbs(line) || strings.HasPrefix(line, "..")) && !strings.HasSuffix(line, "-packages") {
			folders = append(folders, from(filepath.Dir(pth), line))
		}
	}
	return folders
}

func editableProject(distInfo string) []string {
	var origin struct {
		URL    string `json:"url"`
		Folder struct {
			Editable bool `json:"editable"`
		} `json:"dir_info"`
	}
	text, _ := os.ReadFile(filepath.Join(distInfo, "direct_url.json")) // most have none
	if json.Unmarshal(text, &origin) == nil && origin.Folder.Editable {
		if address, err := url.Parse(origin.URL); err == nil {
			return []string{address.Path}
		}
	}
	return nil
}
