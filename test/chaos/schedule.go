package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// Kind is one way to do harm.
type Kind struct {
	Name string
	// Weight is its share of the faults.
	Weight int
	// MaxHold is the longest that it lasts before it is healed.
	MaxHold time.Duration
}

// Fault is one entry of a schedule.
type Fault struct {
	// Number counts from 1.
	Number int
	Kind   string
	// At is the earliest that it strikes, from the run's start.
	At, Hold time.Duration
	// Pick chooses among the victims that there are then.
	Pick int
}

func (f Fault) String() string {
	return fmt.Sprintf("%3d at %-7s %s for %s", f.Number, f.At, f.Kind, f.Hold)
}

// Plan returns count faults, one in each pace on average. Every kind is among them if there is room.
// Each kind's are spread over the whole run, as the slow ones would otherwise hold up its end.
func Plan(seed uint64, count int, pace time.Duration, kinds []Kind) []Fault {
	shares := make([]int, len(kinds))
	for range count {
		neediest := 0
		for i, kind := range kinds {
			if shares[i]*kinds[neediest].Weight < shares[neediest]*kind.Weight {
				neediest = i
			}
		}
		shares[neediest]++
	}
	random := rand.New(rand.NewPCG(seed, 0))
	within := func(span time.Duration) time.Duration {
		return time.Duration(random.Float64() * float64(span)).Truncate(10 * time.Millisecond)
	}
	var faults []Fault
	for i, kind := range kinds {
		for n := range shares[i] {
			slot := (pace * time.Duration(count) / time.Duration(shares[i])).Truncate(10 * time.Millisecond)
			faults = append(faults, Fault{Kind: kind.Name, At: slot*time.Duration(n) + within(slot), Hold: within(kind.MaxHold), Pick: random.IntN(1 << 20)})
		}
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	for i := range faults {
		faults[i].Number = i + 1
	}
	return faults
}
