package kfp

import (
	"errors"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

// defaultExperiment takes the runs that name none.
const defaultExperiment = "Default"

type experiment = v1alpha1.PipelineExperiment

var getExperiment = get[experiment]

var experimentVerbs = verbs[*experiment]{
	"":          (*request).deleteExperiment,
	"archive":   (*request).archiveExperiment,
	"unarchive": func(x *request, e *experiment) error { return x.setArchived(e, false) },
}

// createExperiment returns a namesake that is no different, as two clients may both have found none.
func (x *request) createExperiment(namespace string, title v1alpha1.Title) (*experiment, error) {
	namespace, err := x.namespace(namespace)
	if err != nil {
		return nil, err
	}
	e := &experiment{ObjectMeta: newMeta(namespace, catalog.Name(title.DisplayName), nil), Spec: title}
	if err = x.create(e, title.DisplayName); err != nil && statusOf(err) == http.StatusConflict {
		if namesake, _ := getExperiment(x, idOf(e)); namesake != nil && namesake.Spec == title {
			return namesake, nil
		}
	}
	return e, err
}

// experimentFor returns the one that is to hold a new run or schedule. Either argument may be empty.
func (x *request) experimentFor(id, namespace string) (e *experiment, err error) {
	if id != "" {
		e, err = getExperiment(x, id)
	} else if namespace, err = x.namespace(namespace); err == nil {
		if e, err = getExperiment(x, namespace+"."+catalog.Name(defaultExperiment)); err != nil && statusOf(err) == http.StatusNotFound {
			e, err = x.createExperiment(namespace, v1alpha1.Title{DisplayName: defaultExperiment})
		}
	}
	switch {
	case err != nil:
		return nil, err
	case namespace != "" && namespace != e.Namespace:
		return nil, refusal.Invalidf("the experiment %s is not in namespace %.100q; give only the experiment", id, namespace)
	case isArchived(e):
		return nil, refusal.Invalidf("the experiment %q is archived; unarchive it, or choose another", e.Spec.DisplayName)
	}
	return e, nil
}

func (x *request) listExperiments(namespace string) ([]*experiment, error) {
	namespace, err := x.namespace(namespace)
	if err != nil {
		return nil, err
	}
	return list[experiment](x, &v1alpha1.PipelineExperimentList{}, namespace, nil)
}

// scope says whose runs or schedules to list. The zero value is the caller's namespace.
type scope struct{ namespace, experiment, schedule, version string }

func listIn[T any](x *request, page client.ObjectList, s scope) ([]*T, error) {
	labels := client.MatchingLabels{}
	for label, id := range map[string]string{trainyard.Experiment: s.experiment, trainyard.Schedule: s.schedule, trainyard.Version: s.version} {
		if id == "" {
			continue
		}
		key, valid := parseID(id)
		if !valid || s.namespace != "" && s.namespace != key.Namespace {
			return nil, refusal.NotFoundf("nothing in this namespace has the ID %.300q", id)
		}
		s.namespace, labels[label] = key.Namespace, key.Name
	}
	namespace, err := x.namespace(s.namespace)
	if err != nil {
		return nil, err
	}
	return list[T](x, page, namespace, labels)
}

// archiveExperiment also disables its schedules and archives its runs, as Kubeflow does.
func (x *request) archiveExperiment(e *experiment) error {
	err := x.disableSchedules(e)
	runs, listErr := x.listRuns(scope{experiment: idOf(e)})
	for _, r := range runs {
		err = errors.Join(err, client.IgnoreNotFound(x.setArchived(r, true)))
	}
	if err := errors.Join(err, listErr); err != nil {
		return err
	}
	return x.setArchived(e, true)
}

// deleteExperiment leaves its runs, and its schedules disabled.
func (x *request) deleteExperiment(e *experiment) error {
	if err := x.mayUse("delete", e, client.ObjectKeyFromObject(e)); err != nil {
		return err
	} else if err := x.disableSchedules(e); err != nil {
		return err
	}
	return x.delete(e)
}

func (x *request) disableSchedules(e *experiment) error {
	schedules, err := x.listSchedules(scope{experiment: idOf(e)})
	for _, s := range schedules {
		err = errors.Join(err, client.IgnoreNotFound(x.setEnabled(s, false)))
	}
	return err
}
