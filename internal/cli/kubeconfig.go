package cli

import (
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	var output format
	var pathOnly bool
	command := &cobra.Command{
		Use:     "kubeconfig",
		Short:   "Print the kubeconfig of local mode",
		Long:    "Print the kubeconfig of local mode, for kubectl and the SDKs. Whoever has it can run commands as you.",
		Example: "  export KUBECONFIG=$(trainyard kubeconfig --path)",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := a.requireLocal("kubeconfig"); err != nil {
				return err
			}
			h, err := a.startForOthers(command.Context())
			switch {
			case err != nil:
				return err
			case pathOnly && output.json:
				return a.printJSON(h.Kubeconfig())
			case pathOnly:
				a.printf("%s\n", h.Kubeconfig())
				return nil
			}
			data, err := os.ReadFile(h.Kubeconfig())
			if err == nil && output.json {
				data, err = yaml.YAMLToJSON(data)
				data = append(data, '\n')
			}
			if err == nil {
				_, err = a.Write(data)
			}
			return err
		},
	}
	command.Flags().BoolVar(&pathOnly, "path", false, "print the file's path, not its content")
	output.addFlag(command)
	return command
}
