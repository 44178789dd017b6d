package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/script"
)

// longestSourceLine limits what is quoted of a script.
const longestSourceLine = 160

// checkScript reads a script and its project's modules. It runs none of them.
func checkScript(path string, plan diagnose.Source) ([]manifest.Finding, error) {
	source, err := script.Locate(path, nil, "")
	if err != nil {
		return nil, err
	}
	if plan.Clues, plan.Delegated, err = python.ReadClues(source.Root, source.Script); err != nil {
		return nil, err
	}
	var findings []manifest.Finding
	for _, suspicion := range diagnose.Suspect(plan) {
		file := filepath.Join(source.Root, suspicion.File)
		if relative, err := filepath.Rel(workingFolder(), file); err == nil && filepath.IsLocal(relative) {
			file = relative
		}
		findings = append(findings, manifest.Finding{
			ID: suspicion.ID, Severity: manifest.Warning, File: file, Line: suspicion.Line, Message: suspicion.Message, Fix: suspicion.Fix,
			Evidence: strings.ToValidUTF8(suspicion.Text[:min(len(suspicion.Text), longestSourceLine)], ""),
		})
	}
	return findings, nil
}

func workingFolder() string {
	folder, _ := os.Getwd() // without it, paths are only longer
	return folder
}

// checkScriptsOf checks the scripts that a manifest's jobs name, if files of those names lie beside it.
func checkScriptsOf(file *manifest.File, folder string) (findings []manifest.Finding) {
	for _, object := range file.Samples() {
		groups, _ := object.Templates() // the file has been checked
		plans := map[string]diagnose.Source{}
		var paths []string
		for _, group := range groups {
			container := group.Spec.Containers[0]
			words := strings.Fields(strings.Join(slices.Concat(container.Command, container.Args), " "))
			i := slices.IndexFunc(words, func(word string) bool { return strings.HasSuffix(word, ".py") })
			if i < 0 || strings.Contains(group.Path.String(), "Evaluator") {
				continue
			}
			path := filepath.Join(folder, words[i])
			if _, err := os.Stat(path); err != nil { // the image may have it in another folder
				path = filepath.Join(folder, filepath.Base(words[i]))
			}
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
			plans[path] = diagnose.Source{
				Workers: plans[path].Workers + group.Replicas, HasGPUs: plans[path].HasGPUs || gpu.IsAsked(group.Spec),
				MayWorkApart: object.Framework == nil && !job.RestartsTogether(object),
			}
		}
		for _, path := range paths {
			found, _ := checkScript(path, plans[path]) // it need not be here at all
			findings = append(findings, found...)
		}
	}
	return findings
}
