package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/evidence"
	"github.com/trainyard-ml/trainyard/internal/placement"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// explanation is what why prints. Its JSON form is a promise.
type explanation struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Kind and State are empty for a job that was deleted.
	Kind  string         `json:"kind"`
	State workload.State `json:"state"`
	diagnose.Diagnosis
}

func (a *app) whyCommand() *cobra.Command {
	var output format
	command := &cobra.Command{
		Use:   "why NAME[/STEP]",
		Short: "Say what is wrong with a job or a pipeline's run, even one that succeeded",
		Long: "Say why a job waits, hangs or failed, or what is wrong with one that runs or succeeded: what happened, the evidence and the fix.\n" +
			"It also says what it could not see. Findings do not make it fail.",
		Args:              oneJob,
		ValidArgsFunction: a.completeJobs,
		RunE:              func(command *cobra.Command, args []string) error { return a.why(command.Context(), args[0], output) },
	}
	output.addFlag(command)
	return command
}

func (a *app) why(ctx context.Context, name string, output format) error {
	found, run, err := a.findPart(ctx, name)
	if err != nil {
		return err
	} else if run != nil {
		return a.whyRun(ctx, run, output)
	}
	if search, err := a.searchOf(ctx, found); err != nil {
		return err
	} else if search != nil {
		return a.whySearch(ctx, search, output)
	}
	result, headline, err := a.explain(ctx, found, true)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	if output.json {
		return a.printJSON(result)
	}
	a.printf("%s\n", headline)
	a.printDiagnosis(result.Diagnosis)
	return nil
}

func (a *app) explain(ctx context.Context, found remains, thorough bool) (result explanation, headline string, _ error) {
	sources := a.sources()
	sources.Thorough = thorough
	result = explanation{Name: found.latest().Name, Namespace: found.latest().Namespace}
	w := found.live
	if w == nil {
		result.Diagnosis = diagnose.Diagnose(sources.GatherDeleted(ctx, found.latest()))
		return result, result.Name + " was deleted; this is what its stored logs and reports show.", nil
	}
	pods, err := w.Pods(ctx, a.target.Client)
	if err != nil {
		return result, "", err
	}
	facts, summary := sources.Gather(ctx, *w, pods), w.Summarize(pods, time.Now())
	if sources.Thorough {
		evidence.AddRelatives(ctx, a.target.Client, facts, *w, pods)
	}
	result.Kind, result.State, result.Diagnosis = summary.Kind, summary.State, diagnose.Diagnose(facts)
	return result, describeState(w.String(), string(summary.State), summary.Message), nil
}

func describeState(what, state, message string) string {
	return strings.TrimSuffix(what+": "+state+": "+message, ": ")
}

func (a *app) printDiagnosis(diagnosis diagnose.Diagnosis) {
	for _, finding := range diagnosis.Findings {
		a.printf("\n%s\n", describeFinding(finding))
	}
	if len(diagnosis.Findings) == 0 {
		a.printf("No findings.\n")
	}
	for _, open := range diagnosis.Unknown {
		a.printf("\nunknown: %s\n%s\n", strings.Join(open.IDs, ", "), indent("  ", open.Reason))
	}
}

func (a *app) sources() evidence.Sources {
	return evidence.Sources{
		Core: a.target.Clientset.CoreV1(), Files: a.target.Files(), Local: a.target.IsLocal(),
		Room: func(ctx context.Context, namespace, subject string) (room *placement.Room, err error) {
			err = a.target.Report(ctx, namespace, placement.ReportName+"."+subject, &room)
			return room, err
		},
	}
}

func describeFinding(finding diagnose.Finding) string {
	parts := []string{fmt.Sprintf("%s: %s", finding.Severity, finding.ID), indent("  ", finding.Message), indent("  | ", finding.Evidence), indent("  ", "Fix: "+finding.Fix)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

func indent(margin, text string) string {
	if text == "" {
		return ""
	}
	return margin + strings.ReplaceAll(text, "\n", "\n"+margin)
}
