package argo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// maxPatch is far more than kfp writes, which is a few lines. Reading one can take hundreds of times its size.
const maxPatch = 64 << 10

func (r *reader) container(t *template) pipeline.Expr {
	plain := texts{reader: r, where: t.Name}
	command := plain
	var declared, ownTexts []string
	for _, name := range t.declaredPaths() {
		if !t.mounts(name) {
			declared = append(declared, name)
		}
	}
	pipeline.Tree(t.Container, func(text string, path []string) pipeline.Expr {
		if pipeline.IsExpanded(path) {
			ownTexts = append(ownTexts, text)
		}
		return pipeline.Expr{}
	})
	command.paths = pipeline.NewPaths(declared, ownTexts)
	command.paths.Warn(r.Problems, t.Name, slices.DeleteFunc(declared, func(name string) bool { return strings.HasPrefix(name, "/mlpipeline-") }))

	pod := pipeline.Tree(r.pod(t), func(text string, path []string) pipeline.Expr {
		if pipeline.IsExpanded(path) {
			return command.join(text, true)
		}
		return plain.join(text, false)
	})
	var patch pipeline.Expr
	if len(t.PodSpecPatch) > maxPatch {
		r.Refusef(t.Name, "its podSpecPatch has more than %d KiB; set those fields on the template or its container", maxPatch>>10)
	} else {
		patch = plain.document("podSpecPatch", t.PodSpecPatch)
	}
	known := map[pipeline.Name]pipeline.Expr{}
	for _, input := range t.Inputs.Artifacts {
		if known[pipeline.File(input.Name)] = pipeline.Input(pipeline.File(input.Name)); input.Raw != nil {
			known[pipeline.File(input.Name)] = pipeline.FirstOf(pipeline.Input(pipeline.File(input.Name)), plain.artifact(input))
		}
	}
	for _, output := range t.Outputs.Parameters {
		if output.ValueFrom.Path == "" && output.Value == nil {
			r.Refusef(t.Name, "output %q has no valueFrom.path; name the file that holds it", output.Name)
		} else if output.ValueFrom.Path == "" {
			known[pipeline.Parameter(output.Name)] = plain.value(pipeline.Text(output.Value))
		}
	}
	parts := []pipeline.Expr{pod, patch}
	for _, name := range pipeline.SortedNames(known) {
		parts = append(parts, known[name])
	}
	return pipeline.Compute(func(scope pipeline.Scope) (any, error) {
		work, err := podWork(scope, pod, patch)
		if err != nil {
			return nil, err
		}
		var values pipeline.Values
		for name, expr := range known {
			value, err := expr.Eval(scope)
			if err != nil {
				return nil, err
			}
			values.Set(name, value)
		}
		work.Outputs.Parameters = values.Parameters
		t.addFiles(work, values.Artifacts, func(name string) string { return command.paths.Of(name, scope) })
		return work, nil
	}, parts...)
}

func (t *template) addFiles(work *pipeline.Work, inputs map[string][]pipeline.Artifact, place func(string) string) {
	for _, input := range t.Inputs.Artifacts {
		if given := inputs[input.Name]; len(given) > 0 {
			work.Bring(given[0], place(input.Path))
		}
	}
	for _, output := range t.Outputs.Artifacts {
		work.Files.Outputs = append(work.Files.Outputs, handover.Output{Name: output.Name, Path: place(output.Path)})
	}
	for _, output := range t.Outputs.Parameters {
		if output.ValueFrom.Path != "" {
			work.Files.Values = append(work.Files.Values, handover.Output{Name: output.Name, Path: place(output.ValueFrom.Path)})
		}
	}
}

func (t *template) declaredPaths() (paths []string) {
	for _, each := range slices.Concat(t.Inputs.Artifacts, t.Outputs.Artifacts) {
		paths = append(paths, each.Path)
	}
	for _, each := range t.Outputs.Parameters {
		paths = append(paths, each.ValueFrom.Path)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

func (t *template) volumeMounts() []any {
	mounts, _ := t.Container["volumeMounts"].([]any)
	return mounts
}

// mounts reports whether a path lies in one of the container's volumes.
func (t *template) mounts(path string) bool {
	return slices.ContainsFunc(t.volumeMounts(), func(item any) bool {
		mount, _ := item.(map[string]any)
		return strings.HasPrefix(path+"/", strings.TrimSuffix(pipeline.Text(mount["mountPath"]), "/")+"/")
	})
}

// pod gathers a template's and the workflow's fields into a pod's template, with its placeholders still in it.
func (r *reader) pod(t *template) map[string]any {
	main, all := maps.Clone(t.Container), &r.Spec
	main["name"] = pipeline.MainContainer
	var before []any
	for i, container := range slices.Concat(t.InitContainers, t.Sidecars) {
		container = maps.Clone(container)
		if container == nil {
			continue
		}
		if mirrors, _ := container["mirrorVolumeMounts"].(bool); mirrors {
			own, _ := container["volumeMounts"].([]any)
			container["volumeMounts"] = slices.Concat(own, t.volumeMounts())
		}
		if delete(container, "mirrorVolumeMounts"); i >= len(t.InitContainers) {
			container["restartPolicy"] = string(corev1.ContainerRestartPolicyAlways) // so that it ends with the step
		}
		before = append(before, container)
	}
	var volumes []any
	mounted, taken := pipeline.JSON([]any{main, before}), map[string]bool{}
	for i, volume := range slices.Concat(t.Volumes, all.Volumes) {
		name := pipeline.Text(volume["name"])
		if !taken[name] && (i < len(t.Volumes) || strings.Contains(mounted, `"name":`+pipeline.JSON(name))) {
			volumes, taken[name] = append(volumes, volume), true
		}
	}
	spec := map[string]any{"containers": []any{main}, "initContainers": before, "volumes": volumes}
	for field, values := range map[string][2]any{
		"nodeSelector": {t.NodeSelector, all.NodeSelector}, "tolerations": {t.Tolerations, all.Tolerations}, "affinity": {t.Affinity, all.Affinity},
		"schedulerName": {t.SchedulerName, all.SchedulerName}, "securityContext": {t.SecurityContext, all.SecurityContext},
		"hostAliases": {t.HostAliases, all.HostAliases}, "priorityClassName": {t.PriorityClassName, all.PodPriorityClass},
		"serviceAccountName": {t.ServiceAccountName}, "imagePullSecrets": {all.ImagePullSecrets}, "dnsConfig": {all.DNSConfig}, "dnsPolicy": {all.DNSPolicy},
	} {
		if spec[field] = values[0]; values[0] == nil {
			spec[field] = values[1]
		}
	}
	if seconds := int64(r.number(t, "activeDeadlineSeconds", t.ActiveDeadlineSeconds, 0)); seconds > 0 {
		spec["activeDeadlineSeconds"] = seconds
	}
	return map[string]any{"spec": spec, "metadata": map[string]any{
		"labels": withoutKFP(all.PodMetadata.Labels, t.Metadata.Labels), "annotations": withoutKFP(all.PodMetadata.Annotations, t.Metadata.Annotations),
	}}
}

// withoutKFP leaves out what kfp notes for its own server, which repeats the whole component.
func withoutKFP(sets ...map[string]string) map[string]any {
	merged := map[string]any{}
	for _, set := range sets {
		for key, value := range set {
			if !strings.HasPrefix(key, kfpPrefix) {
				merged[key] = value
			}
		}
	}
	return merged
}

func podWork(scope pipeline.Scope, pod, patch pipeline.Expr) (*pipeline.Work, error) {
	fields, err := pod.Eval(scope)
	changes, patchErr := patch.Eval(scope)
	if err = cmp.Or(err, patchErr); err != nil {
		return nil, err
	}
	if changes != nil {
		merged, err := strategicpatch.StrategicMergePatch([]byte(pipeline.JSON(fields)), []byte(pipeline.JSON(map[string]any{"spec": changes})), corev1.PodTemplateSpec{})
		if err != nil {
			return nil, fmt.Errorf("its podSpecPatch does not apply: %w; correct it", err)
		}
		fields = json.RawMessage(merged)
	}
	work := &pipeline.Work{Pod: &corev1.PodTemplateSpec{}}
	if err := pipeline.Decode(fields, work.Pod); err != nil {
		return nil, err
	}
	if containers := work.Pod.Spec.Containers; len(containers) != 1 || containers[0].Name != pipeline.MainContainer {
		return nil, fmt.Errorf("its podSpecPatch names a container other than %s; add a sidecar instead", pipeline.MainContainer)
	}
	main := &work.Pod.Spec.Containers[0]
	main.Command = pipeline.LiftPackages(main.Command, &work.Files)
	return work, nil
}
