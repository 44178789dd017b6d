package python

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Activate returns env with the folder of an interpreter first on PATH.
func Activate(python string, env []string) []string {
	if !filepath.IsAbs(python) {
		return env
	}
	if Getenv(env, "PATH") == "" {
		env = setenv(env, "PATH", defaultPath)
	}
	return prependPath(env, "PATH", filepath.Dir(python))
}

// defaultPath is what a shell would search if PATH were not set.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// Getenv returns the last value of a variable in env, which is the one that a process gets.
func Getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// setenv returns a copy of env with a variable set, or without it if the value is empty.
func setenv(env []string, name, value string) []string {
	env = slices.DeleteFunc(append([]string{}, env...), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	if value != "" {
		env = append(env, name+"="+value)
	}
	return env
}

func prependPath(env []string, name, dir string) []string {
	others := slices.DeleteFunc(filepath.SplitList(Getenv(env, name)), func(other string) bool { return other == dir })
	return setenv(env, name, strings.Join(append([]string{dir}, others...), ":"))
}

// lookPath finds a program on the PATH of env, or returns "".
func lookPath(env []string, name string) string {
	path := Getenv(env, "PATH")
	if path == "" {
		path = defaultPath
	}
	for _, dir := range filepath.SplitList(path) {
		if program, err := filepath.Abs(filepath.Join(dir, name)); err == nil && dir != "" && isProgram(program) {
			return program
		}
	}
	return ""
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// namesIn lists a folder, or nothing if it cannot be read.
func namesIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}
