package access

import (
	"context"
	"fmt"

	"github.com/trainyard-ml/trainyard/internal/report"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// maxViewed is how many namespaces one report may ask about. The rest stay hidden.
const maxViewed = 500

// Viewer admits to the reports whoever may list the pods of one namespace, and
// says where else they may. What cannot be checked counts as hidden.
func (g *Gate) Viewer(ctx context.Context, token, own string) (report.MayView, error) {
	who, err := g.identify(ctx, token)
	if err != nil {
		return nil, err
	}
	lists := func(namespace string) (bool, error) {
		return g.has(ctx, who.user, right{Namespace: namespace, Verb: "list", Resource: "pods"})
	}
	if everywhere, err := lists(""); err != nil {
		return nil, err
	} else if everywhere {
		return report.Everything, nil
	}
	if granted, err := lists(own); err != nil {
		return nil, err
	} else if !granted {
		return nil, fmt.Errorf("%w: user %q may not list pods in namespace %s; name your own with -n, or ask the cluster's administrator for that right",
			store.ErrDenied, who.user.Username, own)
	}
	known := map[string]bool{own: true}
	return func(namespace string) bool {
		if _, asked := known[namespace]; !asked && len(known) < maxViewed {
			known[namespace], _ = lists(namespace)
		}
		return known[namespace]
	}, nil
}
