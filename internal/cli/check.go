package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/manifest"
)

func (a *app) checkCommand() *cobra.Command {
	var output format
	var gpus string
	plan := diagnose.Source{Keras3: os.Getenv("TF_USE_LEGACY_KERAS") == ""}
	command := &cobra.Command{
		Use:   "check FILE...",
		Short: "Check manifests, pipelines, scripts and notebooks without running them",
		Long: "Check the syntax, schema and values of manifests (- is standard input), and warn of the mistakes in distributed\n" +
			"training that show in a script's code. It needs no server, and fails only on errors.",
		Args:              arguments(1, -1, "a manifest or a script"),
		ValidArgsFunction: completeRunnable,
		RunE: func(command *cobra.Command, paths []string) error {
			if slices.Contains(paths, "") {
				return usagef("%v", errEmptyName)
			}
			if plan.Workers < 1 {
				return usagef("--workers is %d; give 1 or more", plan.Workers)
			}
			if (command.Flags().Changed("workers") || command.Flags().Changed("gpus")) && !slices.ContainsFunc(paths, isCode) {
				return usagef("--workers and --gpus are for scripts, as a manifest says them itself; leave them out")
			}
			plan.HasGPUs = gpus != "" && gpus != "0"
			return a.check(paths, plan, output)
		},
	}
	command.Flags().IntVar(&plan.Workers, "workers", 2, "check a script as if for this many workers")
	command.Flags().StringVar(&gpus, "gpus", "", "check a script as if each worker had these GPUs")
	output.addFlag(command)
	return command
}

func (a *app) check(paths []string, plan diagnose.Source, output format) (err error) {
	all := []manifest.Finding{}
	for _, path := range paths {
		name, findings := a.checkFile(path, plan)
		if all = append(all, findings...); !output.json {
			a.printf("%s", describeFindings(findings))
		}
		if slices.ContainsFunc(findings, func(finding manifest.Finding) bool { return finding.Severity == manifest.Error }) {
			err = errReported
		} else if !output.json {
			a.printf("%s: ok\n", name)
		}
	}
	if output.json {
		return errors.Join(err, a.printJSON(map[string]any{"findings": all}))
	}
	return err
}

func (a *app) checkFile(path string, plan diagnose.Source) (name string, findings []manifest.Finding) {
	if isScript(path) && definesPipeline(path) {
		return path, []manifest.Finding{{
			ID: "not-compiled", Severity: manifest.Warning, File: path, Message: "this defines a pipeline, and check runs no code to compile it",
			Fix: "check the compiled file, or use: trainyard run --dry-run " + shellQuote(path),
		}}
	} else if isCode(path) {
		findings, err := checkScript(path, plan)
		if err != nil {
			cause, fix, _ := strings.Cut(err.Error(), "; ")
			findings = []manifest.Finding{{ID: "unreadable", Severity: manifest.Error, File: path, Message: cause, Fix: fix}}
		}
		return path, findings
	}
	file := a.readManifest(path, nil)
	if file.Refused() || path == "-" {
		return file.Name, file.Findings()
	}
	return file.Name, append(file.Findings(), checkScriptsOf(file, filepath.Dir(path))...)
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
	if isCode(path) {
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
