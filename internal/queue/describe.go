package queue

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

// DescribeNeeds words what all of a job's pods ask for.
func (job Listing) DescribeNeeds() string {
	var needs amount.Set
	for _, name := range slices.Sorted(maps.Keys(job.Needs)) {
		needs = append(needs, amountOf(name, job.Needs[name]))
	}
	return needs.Describe()
}

func amountOf(name corev1.ResourceName, quantity resource.Quantity) amount.Amount {
	return amount.Of(corev1.ResourceList{name: quantity})[0]
}

// DescribeWait words what a job is short of, or is a dash if it does not wait.
func (job Listing) DescribeWait() string {
	var lacks []string
	for _, short := range job.Short {
		lack := amountOf(short.Resource, short.By).String()
		switch {
		case short.Quota != "":
			lack += " in quota " + short.Quota
		case short.Resource == Nodes:
			lack = fmt.Sprintf("nodes that match its selectors and tolerations: %s of %s", &short.Available, &short.Needed)
		}
		lacks = append(lacks, lack)
	}
	text := strings.Join(lacks, ", ")
	switch job.Reason {
	case "", Stopping:
		return "-"
	case BackingOff:
		return "nothing; it could not start, and sits out for a while"
	case MakingRoom:
		return cmp.Or(text, "nothing") + " (pods are making way)"
	case OtherPods:
		return text + " (pods outside the queue are in the way)"
	case TooLarge:
		return text + " (even in an empty cluster)"
	case QuotaTooSmall:
		return text + " (even with nothing else in it)"
	default:
		return cmp.Or(text, "nothing; the room is kept for a job ahead of it")
	}
}
