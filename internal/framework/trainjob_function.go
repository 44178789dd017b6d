package framework

import (
	"path"
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

// functionEnding is how Kubeflow's SDK ends the shell script that runs a Python function:
// it writes the function to a file, and starts that.
var functionEnding = regexp.MustCompile(`\nprintf "%s" "\$SCRIPT" > "([^"\n]+)"\n(\w+) "([^"\n]+)"\s*$`)

// keepFunctionApart has the function written to a new folder. The SDK names the file
// after the one that defines the function, and puts it in the working folder. On
// this machine that may be the user's own, where it would overwrite their source.
func keepFunctionApart(container *corev1.Container) {
	for i, word := range container.Command {
		if match := functionEnding.FindStringSubmatch(word); match != nil && match[1] == match[3] {
			file := `"$function_folder/` + path.Base(match[1]) + `"`
			container.Command[i] = word[:len(word)-len(match[0])] +
				"\nfunction_folder=`mktemp -d` || exit\ntrap 'rm -rf \"$function_folder\"' EXIT" +
				"\nprintf \"%s\" \"$SCRIPT\" > " + file + "\n" + match[2] + " " + file
		}
	}
}
