package python

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// pipInstaller runs the base's pip within the environment, with uv's settings too.
func (l *layer) pipInstaller(env []string) installer {
	config := readPipConfig(l.Env, l.base.prefix)
	fromVariables := indexSettings{url: cmp.Or(Getenv(l.Env, "PIP_INDEX_URL"), uvVariables(l.Env).url)}
	index := l.Dependencies.index.or(fromVariables).or(config.settings()).or(uvVariables(l.Env)).or(uvFiles(l.Env, l.Root))
	command := []string{l.program(), "-I", "-m", "pip", "install", "--disable-pip-version-check", "--no-warn-script-location"}
	// No setting may send packages anywhere but into the environment.
	env = append(env, "PIP_USER=0", "PIP_NO_INPUT=1", "PIP_RETRIES="+cmp.Or(config["retries"], "2"))
	for option, harmless := range map[string]string{"target": "", "prefix": l.dir, "root": "/"} {
		if config[option] != "" {
			command = append(command, "--"+option+"="+harmless)
		}
	}
	// These go by variables, which other users cannot read, and which reach the pip that builds a source package.
	for name, value := range map[string]string{
		"PIP_INDEX_URL": l.expand(index.url), "PIP_EXTRA_INDEX_URL": l.expand(index.extraURLs...), "PIP_FIND_LINKS": l.expand(index.findLinks...),
		"PIP_TRUSTED_HOST": l.expand(index.trustedHosts...), "PIP_CERT": index.certificates,
	} {
		env = setenv(env, name, value)
	}
	if index.disabled {
		command = append(command, "--no-index")
	}
	return installer{command, env, l.Dependencies.options, l.expand(index.url)}
}

// uvInstaller runs uv, which reads its own settings but none of pip's.
func (l *layer) uvInstaller(uv string, env []string) installer {
	config := readPipConfig(l.Env, l.base.prefix)
	declared, variables, files := l.Dependencies.index, uvVariables(l.Env), uvFiles(l.Env, l.Root)
	foreign := declared.or(config.settings())
	address := l.expand(cmp.Or(declared.url, Getenv(l.Env, "PIP_INDEX_URL"), variables.url, files.url, foreign.url))
	if address != cmp.Or(variables.url, files.url) {
		env = setenv(setenv(env, "UV_INDEX_URL", ""), "UV_DEFAULT_INDEX", address)
	}
	add := func(name, separator string, values ...string) {
		values = slices.DeleteFunc(append([]string{Getenv(env, name)}, values...), func(value string) bool { return value == "" })
		env = setenv(env, name, l.expand(strings.Join(values, separator)))
	}
	add("UV_EXTRA_INDEX_URL", " ", foreign.extraURLs...)
	add("UV_INSECURE_HOST", " ", foreign.trustedHosts...)
	add("UV_CONSTRAINT", " ", config["constraint"])
	// pip passes over a folder that is not there, and uv does not.
	add("UV_FIND_LINKS", ",", slices.DeleteFunc(foreign.findLinks, func(link string) bool {
		path, isLocal := localPath(link)
		return isLocal && !isFolder(path) && !isFile(path)
	})...)
	defaults := map[string]string{"SSL_CERT_FILE": foreign.certificates}
	if len(foreign.extraURLs) > 0 && len(variables.extraURLs)+len(files.extraURLs) == 0 {
		defaults["UV_INDEX_STRATEGY"] = "unsafe-best-match" // what pip, for which they were written, does
	}
	for name, value := range defaults {
		env = setenv(env, name, cmp.Or(Getenv(env, name), value))
	}
	command := []string{uv, "pip", "install", "--python", l.program()}
	if foreign.disabled {
		command = append(command, "--no-index")
	}
	var options []string
	for _, option := range l.Dependencies.options {
		switch option {
		case "--pre", "--require-hashes":
			command = append(command, option)
		case "--prefer-binary":
			l.sayf("uv has no --prefer-binary, so a newer source package wins over an older wheel")
		default:
			options = append(options, option)
		}
	}
	return installer{command, env, options, address}
}

// expand joins values with spaces, and fills in ${NAME} as pip does in a requirements file.
func (l *layer) expand(values ...string) string {
	text := strings.Join(values, " ")
	if !strings.Contains(text, "${") {
		return text
	}
	return os.Expand(text, func(name string) string { return cmp.Or(Getenv(l.Env, name), "${"+name+"}") })
}
