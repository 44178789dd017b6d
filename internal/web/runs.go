package web

import (
	"math"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/roster"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const usualRuns, maxRuns = 50, 500

func runRoutes(s *server) {
	runs := roster.New(s.Target.Client, s.Namespace)
	s.api("GET /runs", func(x *request) (any, error) { return x.listRuns(runs) })
}

func (x *request) listRuns(runs *roster.Roster) (any, error) {
	words, err := x.searchText()
	if err != nil {
		return nil, err
	}
	filter := roster.Filter{Words: words, Kind: x.query("kind"), State: workload.State(x.query("state")), AllTrials: x.query("trials") != ""}
	if filter.State != "" && !slices.Contains(workload.States, filter.State) {
		return nil, refusal.Invalidf("%.40q is no state; use one of %v", filter.State, workload.States)
	}
	offset, err := x.number("offset", 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	limit, err := x.number("limit", usualRuns, maxRuns)
	if err != nil {
		return nil, err
	}
	rows, denied, err := runs.Rows(x.ctx, x.namespace())
	if err != nil {
		return nil, err
	}
	chosen := filter.Apply(rows)
	page := chosen.Rows[min(offset, len(chosen.Rows)):]
	return map[string]any{
		"runs": page[:min(limit, len(page))], "total": len(chosen.Rows), "all": len(rows),
		"states": chosen.States, "kinds": chosen.Kinds, "hiddenTrials": chosen.Trials, "deniedKinds": denied,
	}, nil
}
