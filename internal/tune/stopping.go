package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/metrics"
)

// lastMilestone is the most reports after which a trial is judged. Later ones may have been thinned.
const lastMilestone = 1024

// stopper judges a trial at each milestone, against the trials made before it. So a serial
// search gets the same verdicts however late a trial is stopped, or if it has ended by then.
type stopper struct {
	milestones []int32
	// bar returns the highest loss that may go on, given the peers' in order, and what that is. It has no name if any may.
	bar func(peers []float64) (loss float64, name string)
	// byMeans makes the peers those that succeeded, each with the mean of its values. Otherwise all count, with their best.
	byMeans bool
}

func (s *Search) readStopping() {
	path := specPath.Child("earlyStopping")
	own, factor := s.settings(*s.spec.EarlyStopping, path), 2
	var first int
	switch name := s.spec.EarlyStopping.AlgorithmName; name {
	case "medianstop":
		statistic, at := own.find([]string{"statistic"})
		s.oneOf(at, statistic, "", "mean", "median")
		first, s.stopper.byMeans = own.count(4, 1, lastMilestone, "start_step"), true
		if s.stopper.bar = middleOf(cmp.Or(statistic, "mean"), own.count(3, 1, MaxTrials, "min_trials_required")); statistic != "median" {
			factor = 2 * lastMilestone // Katib's rule is settled at its first
		}
	case "asha":
		first, factor = own.count(1, 1, lastMilestone, "start_step"), own.count(3, 2, 100, "eta")
		s.stopper.bar = func(peers []float64) (float64, string) {
			if len(peers) == 0 {
				return 0, ""
			}
			return peers[max((len(peers)+1)/factor, 1)-1], fmt.Sprintf("the best 1 in %d", factor)
		}
	default:
		s.oneOf(path.Child("algorithmName"), name, "medianstop", "asha")
		return
	}
	for milestone := first; milestone <= lastMilestone; milestone *= factor {
		s.stopper.milestones = append(s.stopper.milestones, int32(milestone))
	}
	own.warnOfRest()
}

func middleOf(statistic string, fewest int) func([]float64) (float64, string) {
	return func(peers []float64) (float64, string) {
		switch count := len(peers); {
		case count < fewest:
			return 0, ""
		case statistic == "mean":
			return floats.Sum(peers) / float64(count), "the mean"
		default:
			return (peers[(count-1)/2] + peers[count/2]) / 2, "the median"
		}
	}
}

// judge cuts trials. The algorithms then know each by the loss that it had there.
func (s stopper) judge(history []trial, sign float64) {
	peers := make([][]float64, len(s.milestones))
	for i := range history {
		t := &history[i]
		marks := t.Status.Marks[:min(len(t.Status.Marks), len(peers))]
		for at, mark := range marks {
			loss := sign * finiteOrNaN(mark.Best)
			if bar, name := s.bar(peers[at]); math.IsNaN(loss) {
				t.loss, t.cut, marks = math.Inf(1), fmt.Sprintf("its value at report %d is not finite", s.milestones[at]), marks[:at]
			} else if name != "" && loss > bar {
				t.cut = fmt.Sprintf("by report %d it had %s, and %s of the earlier trials had %s", s.milestones[at], metrics.Brief(sign*loss), name, metrics.Brief(sign*bar))
				t.loss, marks = loss, marks[:at+1]
			}
			if t.cut != "" {
				break
			}
		}
		for at, mark := range marks {
			loss := sign * finiteOrNaN(mark.Best)
			if s.byMeans {
				loss = sign * finiteOrNaN(mark.Mean)
			}
			if !math.IsNaN(loss) && (!s.byMeans || t.stage == katibv1.Succeeded && t.cut == "") {
				place, _ := slices.BinarySearch(peers[at], loss)
				peers[at] = slices.Insert(peers[at], place, loss)
			}
		}
	}
}
