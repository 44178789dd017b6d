package controller

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

// queuer takes one kind's jobs to the desk.
type queuer struct {
	kind string
	desk *admission.Desk
	// off says that the queue is switched off.
	off bool
	measurer
	// work is the kind's work queue, once its controller has started.
	work requests
}

// source lets the desk wake the kind's jobs.
func (q *queuer) source() source.Source {
	return source.Func(func(_ context.Context, work requests) error {
		q.work = work
		return nil
	})
}

func (q *queuer) key(name types.NamespacedName) admission.Key {
	return admission.Key{Kind: q.kind, NamespacedName: name}
}

func (q *queuer) leave(name types.NamespacedName) {
	q.known.Delete(name)
	q.desk.Leave(q.key(name))
}

// application is a job on its way to the desk.
type application struct {
	owner client.Object
	// wakes, if set, is whose turn it is, when the owner only stands for one of its steps.
	wakes  types.NamespacedName
	ticket admission.Ticket
	// samples makes a pod of each role, and roles lays the job out once their shapes are known.
	samples func() ([]*corev1.Pod, error)
	roles   func([]*queue.Shape) []admission.Role
}

// apply returns a job's turn, which is nil if its pods turn out to be another scheduler's.
func (q *queuer) apply(ctx context.Context, a application) (*job.Turn, error) {
	name, admitted := client.ObjectKeyFromObject(a.owner), a.ticket.Standing.Admitted()
	for {
		m, err := q.measure(ctx, a.owner, admitted, a.samples)
		if err != nil || m.foreign {
			q.desk.Leave(q.key(name))
			return nil, err
		}
		a.ticket.UID, a.ticket.CreatedAt = a.owner.GetUID(), a.owner.GetCreationTimestamp().Time
		a.ticket.Priority, a.ticket.MayPreempt, a.ticket.Roles = m.priority, m.mayPreempt, a.roles(m.shapes)
		turn := q.desk.Enter(q.key(name), a.ticket, func() { q.work.Add(reconcile.Request{NamespacedName: cmp.Or(a.wakes, name)}) })
		if admitted || !turn.Admitted || m.guessed == nil {
			return &turn, nil
		}
		m.doubted = true
	}
}

// queued reports whether a job is one for the built-in queue.
func (r *jobReconciler) queued(j *job.Job) bool {
	return !r.queue.off && j.Policy.PodGroup == nil && !slices.ContainsFunc(j.Roles, func(role job.Role) bool { return job.QueuesElsewhere(j.Labels, &role.Template) })
}

// askTurn adds to the facts what the queue says of a job.
func (r *jobReconciler) askTurn(ctx context.Context, object client.Object, j *job.Job, facts *job.Facts) {
	name := client.ObjectKeyFromObject(object)
	if j.Policy.Foreign || j.Policy.Suspended || j.DeletionTimestamp != nil || job.Finished(&j.Status) || !r.queued(j) {
		r.queue.leave(name)
		return
	}
	if len(j.Errors) > 0 || facts.Held != nil {
		r.queue.desk.Hold(r.queue.key(name))
		return
	}
	ledger := job.ReadLedger(j)
	roles := slices.DeleteFunc(slices.Clone(j.Roles), func(role job.Role) bool { return role.Replicas == 0 || j.Prelude(&role) })
	turn, err := r.queue.apply(ctx, application{
		owner: object, ticket: admission.Ticket{Standing: ledger.Standing(facts.Pods), Preemptible: j.Policy.Preemptible, Avoid: ledger.Avoided()},
		samples: func() (pods []*corev1.Pod, err error) {
			for i := 0; i < len(roles) && err == nil; i++ {
				pods = append(pods, nil)
				pods[i], err = j.NewPod(job.Replica{Type: roles[i].Type}, ledger.Attempt, r.network)
			}
			return pods, err
		},
		roles: func(shapes []*queue.Shape) (laidOut []admission.Role) {
			done := j.Done(ledger, facts.Pods)
			for i, role := range roles {
				laidOut = append(laidOut, seats(j, role, shapes[i], done))
			}
			return laidOut
		},
	})
	if facts.Turn, facts.Held = turn, obstacle("FailedCreatePod", err); turn == nil {
		return
	}
	maps.Copy(facts.Lost, lostAmong(r.census, slices.Collect(maps.Values(turn.Nodes))))
}

func seats(j *job.Job, role job.Role, shape *queue.Shape, done map[string]bool) admission.Role {
	laidOut := admission.Role{Shape: shape}
	for index := range role.Replicas {
		replica := job.Replica{Type: role.Type, Index: index}
		if name := j.PodName(replica); !done[name] {
			laidOut.Seats = append(laidOut.Seats, admission.Seat{Replica: replica, Pod: name})
			if index >= role.Replicas-role.Spare {
				laidOut.Spare++
			}
		}
	}
	return laidOut
}

// addDesk has a manager run the desk, and on a cluster its placeholders.
func addDesk(mgr manager.Manager, setup Setup) error {
	desk, lists := setup.Desk, map[string]client.ObjectList{framework.PlainJob.Kind: &batchv1.JobList{}}
	for _, kind := range setup.Kinds {
		lists[kind.Kind] = framework.ListOf(kind.GroupVersionKind)
	}
	if setup.Files != nil {
		lists[v1alpha1.PipelineRunKind.Kind] = &v1alpha1.PipelineRunList{}
	}
	desk.Jobs = func(ctx context.Context) (keys []admission.Key, err error) {
		for kind, list := range lists {
			list = list.DeepCopyObject().(client.ObjectList)
			if err := mgr.GetClient().List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
				return nil, err
			}
			_ = meta.EachListItem(list, func(item runtime.Object) error { // it is a list
				keys = append(keys, admission.Key{Kind: kind, NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
				return nil
			})
		}
		return keys, nil
	}
	desk.Quotas = func(ctx context.Context, namespace string) ([]*corev1.ResourceQuota, error) {
		var quotas corev1.ResourceQuotaList
		err := mgr.GetAPIReader().List(ctx, &quotas, client.InNamespace(namespace))
		return pointers(quotas.Items), err
	}
	network, isCluster := setup.Network.(job.ClusterDNS)
	if !isCluster {
		return mgr.Add(desk)
	}
	return errors.Join(mgr.Add(desk), mgr.Add(&placeholders{
		desk: desk, client: mgr.GetClient(), live: mgr.GetAPIReader(), image: network.AgentImage, wanted: !setup.NoPlaceholders && network.AgentImage != "",
	}))
}
