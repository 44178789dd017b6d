package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	var output format
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  noArguments,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if output.json {
				return a.printJSON(map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform})
			}
			a.printf("trainyard %s (%s, %s)\n", version.String(), runtime.Version(), platform)
			return nil
		},
	}
	output.addFlag(command)
	return command
}
