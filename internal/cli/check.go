package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/manifest"
)

func (a *app) checkCommand() *cobra.Command {
	var output format
	command := &cobra.Command{
		Use:               "check FILE...",
		Short:             "Check manifests without running them",
		Long:              "Check the syntax, schema and values of manifests (- is standard input). It needs no server, and fails only on errors.",
		Args:              arguments(1, -1, "a manifest"),
		ValidArgsFunction: completeManifests,
		RunE: func(_ *cobra.Command, paths []string) (err error) {
			findings := []manifest.Finding{}
			for _, path := range paths {
				file := a.readManifest(path, nil)
				findings = append(findings, file.Findings()...)
				if !output.json {
					a.printf("%s", describeFindings(file.Findings()))
				}
				if file.Refused() {
					err = errReported
				} else if !output.json {
					a.printf("%s: ok\n", file.Name)
				}
			}
			if output.json {
				return errors.Join(err, a.printJSON(map[string]any{"findings": findings}))
			}
			return err
		},
	}
	output.addFlag(command)
	return command
}

func (a *app) readManifest(path string, adjust func(*manifest.File)) *manifest.File {
	if path == "-" {
		return manifest.Read("stdin", a.stdin, adjust)
	}
	source, err := os.Open(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return manifest.Unreadable(path, pathErr.Err)
	}
	defer func() { _ = source.Close() }()
	if strings.HasSuffix(path, ".py") || strings.HasSuffix(path, ".ipynb") {
		return manifest.Unreadable(path, errors.New("this is code, not a manifest that says how to run it"))
	}
	return manifest.Read(path, source, adjust)
}

// describeFindings words findings as compilers do, so that editors can jump to them.
func describeFindings(findings []manifest.Finding) string {
	var text strings.Builder
	for _, finding := range findings {
		place := finding.File
		if finding.Line > 0 {
			place += fmt.Sprintf(":%d", finding.Line)
		}
		fmt.Fprintf(&text, "%s: %s: %s\n", place, finding.Severity, finding.Message)
		if finding.Evidence != "" {
			fmt.Fprintf(&text, "%6d | %s\n", finding.Line, finding.Evidence)
		}
		if finding.Fix != "" {
			fmt.Fprintf(&text, "   fix: %s\n", finding.Fix)
		}
	}
	return text.String()
}
