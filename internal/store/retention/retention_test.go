package retention

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/store"
)

var errDown = errors.New("the API server is down")

// plainJobs answers with the UID and status of each name.
type plainJobs struct {
	client.Reader
	byName map[string]string
}

func (p plainJobs) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	if key.Name == "unanswered" {
		return errDown
	}
	fields, ok := p.byName[key.Name]
	if !ok {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return object.(*unstructured.Unstructured).UnmarshalJSON([]byte(`{"apiVersion":"batch/v1","kind":"Job",` + fields + `}`))
}

func TestOnlyOldJobsThatAreOverAreFreed(t *testing.T) {
	endedAt := func(date string) string {
		at := `"` + date + `T00:00:00Z"`
		return `"metadata":{"uid":"u"},"status":{"completionTime":` + at + `,"conditions":[{"type":"Complete","status":"True","lastTransitionTime":` + at + `}]}`
	}
	api := plainJobs{byName: map[string]string{
		"ended":        endedAt("2020-01-02"),
		"ended-lately": endedAt("2020-06-02"),
		"running":      `"metadata":{"uid":"u"},"status":{"active":1}`,
		"suspended":    `"metadata":{"uid":"u"},"spec":{"suspend":true}`,
		"replaced":     `"metadata":{"uid":"namesake"},"status":{"active":1}`,
	}}
	files, ctx := store.New(store.Dir(t.TempDir())), t.Context()
	job := func(name string) store.Job { return store.Job{Namespace: "team", Name: name, UID: "u"} }
	for _, name := range []string{"ended", "ended-lately", "running", "suspended", "replaced", "gone", "written-lately", "unanswered", "of-a-later-kind"} {
		record := store.Record{Job: job(name), Kind: "Job", CreatedAt: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)}
		if name == "of-a-later-kind" {
			record.Kind = "LaterJob"
		}
		if _, err := files.Register(ctx, record); err != nil {
			t.Fatal(err)
		}
	}
	if err := files.CommitOutputs(ctx, job("written-lately"), store.Outputs{Replica: "0"}); err != nil {
		t.Fatal(err)
	}

	if err := Sweep(ctx, files, api, time.Date(2020, 6, 1, 0, 0, 0, 0, time.UTC)); !errors.Is(err, errDown) {
		t.Errorf("got %v, want the API server's failure", err)
	}
	jobs, err := files.Jobs(ctx, "team", "")
	var kept []string
	for _, job := range jobs {
		kept = append(kept, job.Name)
	}
	slices.Sort(kept)
	if want := []string{"ended-lately", "of-a-later-kind", "running", "suspended", "unanswered", "written-lately"}; err != nil || !slices.Equal(kept, want) {
		t.Errorf("kept %v (%v), want %v", kept, err, want)
	}
}
