package kfp

import (
	"cmp"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

type (
	definition = v1alpha1.PipelineDefinition
	version    = v1alpha1.PipelineVersion
)

var (
	getDefinition = get[definition]
	getVersion    = get[version]
)

var versionVerbs = verbs[*version]{"": func(x *request, v *version) error { return x.delete(v) }}

// newTitle takes either name for the other, if that is empty.
func newTitle(name, displayName, description string) v1alpha1.Title {
	title := v1alpha1.Title{DisplayName: cmp.Or(displayName, name), Description: description}
	if name != title.DisplayName {
		title.Name = name
	}
	return title
}

func uniqueName(title v1alpha1.Title) string { return cmp.Or(title.Name, title.DisplayName) }

// parse refuses a pipeline that has errors, and passes its warnings on.
func (x *request) parse(text string) (*pipeline.Pipeline, v1alpha1.PipelineSource, error) {
	const mostWarnings = 10
	packed, err := source.Pack(text)
	if err != nil {
		return nil, packed, refusal.Invalidf("%v", err)
	}
	p, problems := source.Parse(text)
	if p == nil {
		return nil, packed, refusal.Invalidf("%v", problems.Err())
	}
	for _, warning := range problems[:min(len(problems), mostWarnings)] {
		x.warn(warning.Error())
	}
	return p, packed, nil
}

func (x *request) createDefinition(namespace string, title v1alpha1.Title) (*definition, error) {
	namespace, err := x.namespace(namespace)
	if err != nil {
		return nil, err
	}
	d := &definition{ObjectMeta: newMeta(namespace, catalog.Name(uniqueName(title)), nil), Spec: title}
	return d, x.create(d, uniqueName(title))
}

func (x *request) createVersion(d *definition, title v1alpha1.Title, packed v1alpha1.PipelineSource) (*version, error) {
	v := &version{
		ObjectMeta: newMeta(d.Namespace, catalog.Name(uniqueName(title), d.Name), map[string]string{trainyard.Pipeline: d.Name}),
		Spec:       v1alpha1.PipelineVersionSpec{Title: title, Pipeline: packed},
	}
	v.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: kindOf(d), Name: d.Name, UID: d.UID}}
	return v, x.create(v, uniqueName(title))
}

// receivePipeline reads an upload, which is named after its file unless the query says otherwise.
func (x *request) receivePipeline(namespace string) (title v1alpha1.Title, packed v1alpha1.PipelineSource, err error) {
	if namespace, err = x.namespace(namespace); err == nil { // unpacking is too much work to do for just anybody
		err = x.mayUse("create", &version{}, client.ObjectKey{Namespace: namespace})
	}
	if err != nil {
		return title, packed, err
	}
	text, file, err := x.receiveUpload()
	if err == nil {
		_, packed, err = x.parse(text)
	}
	return newTitle(cmp.Or(x.query("name"), x.query("display_name"), file), x.query("display_name"), x.query("description")), packed, err
}

func (x *request) upload() (*definition, *version, error) {
	title, packed, err := x.receivePipeline(x.query("namespace"))
	if err != nil {
		return nil, nil, err
	}
	return x.createPipeline(x.query("namespace"), title, packed)
}

// createPipeline makes a pipeline and its first version, or neither.
func (x *request) createPipeline(namespace string, title v1alpha1.Title, packed v1alpha1.PipelineSource) (*definition, *version, error) {
	d, err := x.createDefinition(namespace, title)
	if err != nil {
		return nil, nil, err
	}
	v, err := x.createVersion(d, title, packed)
	if err != nil {
		return nil, nil, errors.Join(err, x.delete(d))
	}
	return d, v, nil
}

func (x *request) uploadVersion() (*version, error) {
	d, err := getDefinition(x, x.query("pipelineid"))
	if err != nil {
		return nil, err
	}
	title, packed, err := x.receivePipeline(d.Namespace)
	if err != nil {
		return nil, err
	}
	return x.createVersion(d, title, packed)
}

func (x *request) listDefinitions(namespace string) ([]*definition, error) {
	namespace, err := x.namespace(namespace)
	if err != nil {
		return nil, err
	}
	return list[definition](x, &v1alpha1.PipelineDefinitionList{}, namespace, nil)
}

func (x *request) listVersions(definitionID string) ([]*version, error) {
	d, err := getDefinition(x, definitionID)
	if err != nil {
		return nil, err
	}
	return list[version](x, &v1alpha1.PipelineVersionList{}, d.Namespace, client.MatchingLabels{trainyard.Pipeline: d.Name})
}

// findVersion takes a pipeline's newest unless one is named. Either ID may be empty.
func (x *request) findVersion(definitionID, versionID string) (*version, error) {
	if versionID != "" {
		v, err := getVersion(x, versionID)
		if err == nil && definitionID != "" && ownerID(v, trainyard.Pipeline) != definitionID {
			return nil, refusal.NotFoundf("%s is no version of the pipeline %.300q; list its versions to find the right one", versionID, definitionID)
		}
		return v, err
	}
	d, err := getDefinition(x, definitionID)
	if err == nil { // a list has the pipelines' texts too
		err = x.mayUse("list", &version{}, client.ObjectKey{Namespace: d.Namespace})
	}
	if err != nil {
		return nil, err
	}
	return catalog.Newest(x.ctx, x.API, client.ObjectKeyFromObject(d))
}

// deleteDefinition deletes the versions itself, so that a namesake cannot find them.
func (x *request) deleteDefinition(d *definition, withVersions bool) error {
	versions, err := x.listVersions(idOf(d))
	if len(versions) > 0 && !withVersions {
		return refusal.Invalidf("the pipeline %q still has %d versions; delete those first, or pass cascade=true", d.Spec.DisplayName, len(versions))
	}
	for _, v := range versions {
		err = errors.Join(err, x.delete(v))
	}
	if err != nil {
		return err
	}
	return x.delete(d)
}
