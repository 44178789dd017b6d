package web

import (
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

// mostRows is how many of the newest a listing answers with.
const mostRows = 500

// listing is the newest of some objects, and how many there are.
type listing[Row any] struct {
	Rows  []Row `json:"rows"`
	Total int   `json:"total"`
}

// listRows makes a row of each object of the request's namespace that has some labels.
func listRows[Object client.Object, Row any](x *request, page client.ObjectList, labels client.MatchingLabels, rowOf func(Object) Row) (listing[Row], error) {
	type entry struct {
		age time.Time
		row Row
	}
	var newest []entry
	all := listing[Row]{Rows: []Row{}}
	err := catalog.EachPage(x.ctx, x.Target.Client, page, func(objects []client.Object) {
		for _, object := range objects {
			newest = append(newest, entry{catalog.CreatedAt(object), rowOf(object.(Object))})
		}
		slices.SortStableFunc(newest, func(a, b entry) int { return b.age.Compare(a.age) })
		newest, all.Total = newest[:min(len(newest), mostRows)], all.Total+len(objects)
	}, client.InNamespace(x.namespace()), labels)
	if err != nil {
		return all, err
	}
	for _, each := range newest {
		all.Rows = append(all.Rows, each.row)
	}
	return all, nil
}

func objectOfKind(kind schema.GroupVersionKind) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return object
}

// readObject reads one of the request's namespace, which people know by a noun.
func (x *request) readObject(noun, name string, object client.Object) error {
	missing := refusal.NotFoundf("namespace %s has no %s %.300q; it may have been deleted", x.namespace(), noun, name)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return missing
	}
	err := x.Target.Client.Get(x.ctx, client.ObjectKey{Namespace: x.namespace(), Name: name}, object)
	if apierrors.IsNotFound(err) {
		return missing
	}
	return err
}

// deleteObject deletes the one that the path names.
func (x *request) deleteObject(noun string, object client.Object) (any, error) {
	if err := x.readObject(noun, x.PathValue("name"), object); err != nil {
		return nil, err
	}
	return nil, client.IgnoreNotFound(x.Target.Client.Delete(x.ctx, object, client.Preconditions{UID: new(object.GetUID())}))
}

// labelsInQuery selects by some of Trainyard's labels, each of which the query calls by its last part.
func (x *request) labelsInQuery(names ...string) (client.MatchingLabels, error) {
	labels := client.MatchingLabels{}
	for _, label := range names {
		value := x.query(label[strings.LastIndexByte(label, '/')+1:])
		if len(validation.IsValidLabelValue(value)) > 0 {
			return nil, refusal.Invalidf("%.100q is the name of nothing; check the address", value)
		} else if value != "" {
			labels[label] = value
		}
	}
	return labels, nil
}
