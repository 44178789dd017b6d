package ipynb

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
)

const runnerModule = "trainyard_notebook"

//go:embed python/trainyard_notebook/*.py
var runner embed.FS

// InstallRunner writes the runner into a folder of its own, which must then be on PYTHONPATH.
func InstallRunner(folder string) error {
	sources, err := fs.Sub(runner, "python")
	if err == nil {
		err = os.RemoveAll(folder)
	}
	if err == nil {
		err = os.CopyFS(folder, sources)
	}
	if err != nil {
		return fmt.Errorf("installing what runs the notebook in %s: %w", folder, err)
	}
	return nil
}

// Command runs the notebook of a name in the working folder. Stored jobs hold it, so its form must stay.
// The values are left as text for the runner to type, as a trial's are filled in later.
func Command(name string, parameters map[string]string, args []string) []string {
	command := []string{"python3", "-m", runnerModule}
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		command = append(command, key+"="+parameters[key])
	}
	return slices.Concat(command, []string{"./" + name}, args)
}
