package roster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// settleEvery gathers the changes of a job's many pods into one new row.
	settleEvery = 250 * time.Millisecond
	// secondLook is the age by which a run that no controller has taken up says so.
	secondLook = 16 * time.Second
)

// feed is one namespace's rows.
type feed struct {
	namespace string
	stop      context.CancelFunc
	// listed closes once every source has answered.
	listed chan struct{}
	// idle and usedAt are the Roster's.
	idle   *time.Timer
	usedAt time.Time

	mu   sync.Mutex
	runs map[types.UID]*run
	// pods are by their owner, and only of those that have not ended.
	pods map[types.UID]map[types.UID]*corev1.Pod
	// stale are the runs whose pods have changed since their rows were made.
	stale map[types.UID]bool
	// failures has an entry for each kind, which is nil while that is watched.
	failures map[string]error
}

type run struct {
	row *Row
	// object is kept as JSON, a tenth of its size as maps, and only until the run ends.
	object []byte
	madeAt time.Time
}

func startFeed(api client.WithWatch, namespace string) *feed {
	ctx, stop := context.WithCancel(context.Background())
	f := &feed{
		namespace: namespace, stop: stop, listed: make(chan struct{}),
		runs: map[types.UID]*run{}, pods: map[types.UID]map[types.UID]*corev1.Pod{}, stale: map[types.UID]bool{}, failures: map[string]error{},
	}
	var kinds, pods []source
	for _, kind := range framework.WorkKinds() {
		kinds = append(kinds, source{api: api, namespace: namespace, change: f.changeRun, report: func(err error) { f.report(kind.Kind, err) }, newList: func() client.ObjectList {
			return framework.ListOf(kind)
		}})
	}
	// Without the right to pods, a row has what its own status says.
	for _, label := range []string{kubeflowv1.JobNameLabel, batchv1.JobNameLabel} {
		pods = append(pods, source{api: api, namespace: namespace, label: label, change: f.changePod, report: func(error) {}, newList: func() client.ObjectList { return &corev1.PodList{} }})
	}
	go func() {
		// The runs come first, so that the pods of those that have ended are never held.
		follow(ctx, kinds)
		follow(ctx, pods)
		f.settle()
		close(f.listed)
		wait.Until(f.settle, settleEvery, ctx.Done())
	}()
	return f
}

func (f *feed) end() {
	f.stop()
	f.idle.Stop()
}

func (f *feed) report(kind string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failures[kind] = err
}

// changeRun takes nil for one that is gone.
func (f *feed) changeRun(uid, _ types.UID, object client.Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if object == nil {
		delete(f.runs, uid)
		return
	}
	object.SetManagedFields(nil)
	f.makeRow(workload.Workload{Unstructured: object.(*unstructured.Unstructured)}, nil)
}

func (f *feed) makeRow(w workload.Workload, encoded []byte) {
	made := &run{madeAt: time.Now()}
	if made.row = RowOf(w, slices.Collect(maps.Values(f.pods[w.GetUID()])), made.madeAt); made.row.State.Final() {
		delete(f.pods, w.GetUID())
	} else if made.object = encoded; encoded == nil {
		made.object, _ = w.MarshalJSON() // it came from JSON
	}
	f.runs[w.GetUID()] = made
	delete(f.stale, w.GetUID())
}

func (f *feed) changePod(uid, owner types.UID, object client.Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if known := f.runs[owner]; owner == "" || known != nil && known.row.State.Final() {
		return
	}
	if f.stale[owner] = true; object == nil {
		if delete(f.pods[owner], uid); len(f.pods[owner]) == 0 {
			delete(f.pods, owner)
		}
		return
	}
	if f.pods[owner] == nil {
		f.pods[owner] = map[types.UID]*corev1.Pod{}
	}
	f.pods[owner][uid] = lighten(object.(*corev1.Pod))
}

// lighten copies a pod without the large parts that say nothing of its state.
func lighten(whole *corev1.Pod) *corev1.Pod {
	pod := *whole
	pod.ManagedFields, pod.Spec.Volumes, pod.Spec.Affinity = nil, nil, nil
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Env, containers[i].Command, containers[i].Args, containers[i].VolumeMounts = nil, nil, nil, nil
		}
	}
	return &pod
}

// settle makes the stale rows anew, one at a time, so that no list waits for all of them.
func (f *feed) settle() {
	f.mu.Lock()
	for uid, known := range f.runs {
		if due := known.row.CreatedAt.Add(secondLook); known.row.State == workload.Starting && known.madeAt.Before(due) && time.Now().After(due) {
			f.stale[uid] = true
		}
	}
	stale := slices.Collect(maps.Keys(f.stale))
	clear(f.stale)
	f.mu.Unlock()
	for _, uid := range stale {
		f.mu.Lock()
		object := &unstructured.Unstructured{}
		if known := f.runs[uid]; known != nil && known.object != nil && object.UnmarshalJSON(known.object) == nil {
			f.makeRow(workload.Workload{Unstructured: object}, known.object)
		}
		f.mu.Unlock()
	}
}

// snapshot fails, as ls does, if no kind may be listed.
func (f *feed) snapshot() (rows []*Row, denied []string, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var refusal error
	allowed := false
	for _, kind := range slices.Sorted(maps.Keys(f.failures)) {
		switch err := f.failures[kind]; {
		case meta.IsNoMatchError(err) || apierrors.IsNotFound(err): // plain Jobs need no installation
		case apierrors.IsForbidden(err):
			refusal, denied = cmp.Or(refusal, err), append(denied, kind)
		case err != nil:
			return nil, nil, err
		default:
			allowed = true
		}
	}
	if !allowed {
		if plain := f.failures[framework.PlainJob.Kind]; apierrors.IsForbidden(plain) {
			refusal = plain // it says "cannot list jobs", which fits every kind
		}
		return nil, nil, refusal
	}
	rows = make([]*Row, 0, len(f.runs))
	for _, known := range f.runs {
		rows = append(rows, known.row)
	}
	return rows, denied, nil
}

func ownerOf(object metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID
	}
	return ""
}
