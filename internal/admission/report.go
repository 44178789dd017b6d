package admission

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/queue"
	"github.com/trainyard-ml/trainyard/internal/report"
)

// firstPassPatience covers the start of local mode.
const firstPassPatience = 5 * time.Second

// Report is a report.Func that lists the jobs as of the last pass.
func (d *Desk) Report(ctx context.Context, mayView report.MayView) (any, error) {
	var last *round
	if wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, firstPassPatience, true, func(context.Context) (bool, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		last = d.last
		return last != nil, nil
	}) != nil {
		return nil, errors.New("the queue is starting, or another replica of the operator holds it; try again")
	}
	visible := map[string]bool{}
	for _, j := range last.jobs {
		if _, asked := visible[j.Namespace]; !asked {
			visible[j.Namespace] = mayView(j.Namespace)
		}
	}
	last.reporting.Lock()
	defer last.reporting.Unlock()
	return last.report(visible), nil
}

func (r *round) report(visible map[string]bool) *queue.Report {
	result, listed := queue.NewReport(true), map[bool]int{}
	fits := func(index int) bool {
		isVisible := visible[r.jobs[index].Namespace]
		if listed[isVisible]++; listed[isVisible] > queue.MaxListed {
			result.Omitted++
		}
		return listed[isVisible] <= queue.MaxListed
	}
	for position, index := range r.Order {
		if !fits(index) {
			continue
		}
		listing := r.listing(index, visible)
		listing.Position, listing.Since, listing.Reason = position+1, metav1.NewTime(r.jobs[index].QueuedAt), r.Verdicts[index].Wait
		for _, short := range r.Shortages(index) {
			if short.Quota != "" && !visible[listing.Namespace] {
				continue
			}
			of := func(value int64) amount.Amount { return amount.Amount{Name: short.Resource, Value: value} }
			listing.Short = append(listing.Short, queue.Short{
				Resource: short.Resource, Quota: short.Quota,
				Needed: of(short.Needed).Quantity(), Available: of(short.Available).Quantity(), By: of(short.Needed - short.Available).Quantity(),
			})
		}
		result.Waiting = append(result.Waiting, listing)
	}
	for index, j := range r.jobs {
		if r.Verdicts[index].Wait != "" || !fits(index) {
			continue
		}
		listing := r.listing(index, visible)
		if listing.Since = metav1.NewTime(cmp.Or(j.AdmittedAt, r.at)); j.State == queue.Leaving {
			listing.Reason = queue.Stopping
		}
		result.Admitted = append(result.Admitted, listing)
	}
	return result
}

func (r *round) listing(index int, visible map[string]bool) queue.Listing {
	j, key := &r.jobs[index], r.records[index].key
	listing := queue.Listing{
		Namespace: key.Namespace, Name: key.Name, Kind: key.Kind, Priority: j.Priority, Preemptible: j.Preemptible,
		Needs: corev1.ResourceList{}, Short: []queue.Short{},
	}
	if !visible[key.Namespace] {
		listing.Name = ""
	}
	for _, a := range total(j) {
		listing.Needs[a.Name] = a.Quantity()
	}
	return listing
}

// NoReport is the report.Func of an installation without a queue.
func NoReport(context.Context, report.MayView) (any, error) { return queue.NewReport(false), nil }
