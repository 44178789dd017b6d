package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/schedule"
	"github.com/trainyard-ml/trainyard/internal/web"
)

// Placement implements web.Commands.
func (d dashboardCommands) Placement(ctx context.Context) (web.Placement, error) {
	a, _ := d.app(ctx, "")
	settings, err := a.settingsForPages(false)
	return web.Placement{Runtime: string(settings.Runtime), Folder: settings.Dir}, err
}

// settingsForPages are those of pods from kubectl, as a browser has no shell to take any from. The runtime is Auto if none would work.
func (a *app) settingsForPages(consent bool) (launch.Settings, error) {
	settings, err := a.target.Home.Launches().Settings("")
	if err != nil {
		return settings, fmt.Errorf("the settings for this machine's pods cannot be read: %w; set them with: trainyard up", err)
	}
	// Nobody chose the folder of whichever command started local mode, and it may be long gone.
	if _, err := os.Stat(settings.Dir); err != nil {
		if settings.Dir, err = os.UserHomeDir(); err != nil {
			settings.Dir = os.TempDir()
		}
	}
	if consent || settings.Runtime == launch.Process {
		settings.Runtime = launch.Process
	} else if _, err := a.engine(); err == nil {
		settings.Runtime = launch.Container
	} else {
		settings.Runtime = launch.Auto
	}
	return settings, nil
}

// Submit implements web.Commands.
func (d dashboardCommands) Submit(ctx context.Context, s web.Submission) (result web.Submitted, err error) {
	a, said := d.app(ctx, s.Namespace)
	o := withDefaults(&runOptions{path: "-", name: s.Name, fit: s.Fit})
	job := &order{file: manifest.Read("the manifest", strings.NewReader(s.Text), func(file *manifest.File) { a.rename(file, s.Name) })}
	if a.isLocal() && !job.file.Refused() {
		if job.settings, err = a.settingsForPages(s.AsProcess); err != nil {
			return result, err
		} else if job.settings.Runtime == launch.Auto {
			return result, errors.New("this names an image, and neither Docker nor Podman works here; start one, or tick the box that runs its commands directly on this machine")
		}
	}
	result.Created = []web.Created{}
	if s.Schedule != nil && !job.file.Refused() {
		o.schedule = &v1alpha1.PipelineSchedule{Spec: *s.Schedule}
		if err = checkScheduleForm(o, job.file.Run); err == nil {
			err = a.createSchedule(ctx, job, o)
		}
		if err == nil {
			result.Created = append(result.Created, web.Created{Kind: o.schedule.Kind, Namespace: o.schedule.Namespace, Name: o.schedule.Name})
		}
	} else {
		jobs, submitErr := a.submit(ctx, job, o)
		for _, w := range jobs {
			result.Created = append(result.Created, web.Created{Kind: w.GetKind(), Namespace: w.GetNamespace(), Name: w.GetName()})
		}
		if err = submitErr; err == nil {
			for _, notebook := range job.file.Notebooks() {
				result.Created = append(result.Created, web.Created{Kind: notebook.GetKind(), Namespace: cmp.Or(notebook.GetNamespace(), a.target.Namespace), Name: notebook.GetName()})
			}
		}
	}
	result.Findings, result.Warnings = []manifest.Finding{}, said.warnings()
	for _, finding := range job.file.Findings() {
		finding.Message, finding.Fix = formWords.Replace(finding.Message), formWords.Replace(finding.Fix)
		result.Findings = append(result.Findings, finding)
	}
	if err == nil || errors.Is(err, errReported) {
		return result, nil
	}
	return result, formError{err}
}

func checkScheduleForm(o *runOptions, run *v1alpha1.PipelineRun) error {
	if len(o.name) > longestScheduleName {
		return fmt.Errorf("a schedule's name has at most %d characters; shorten it", longestScheduleName)
	} else if _, err := firstDue(o.schedule, time.Now()); err != nil {
		return err
	}
	return schedule.CheckMacros(source.Arguments(run.Spec.RunTemplate))
}
