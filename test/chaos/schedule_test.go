package chaos

import (
	"maps"
	"slices"
	"testing"
	"time"
)

func TestAPlanFollowsFromItsSeedAndHasEveryKind(t *testing.T) {
	kinds := []Kind{{Name: "common", Weight: 8}, {Name: "slow", Weight: 1, MaxHold: time.Minute}, {Name: "rare", Weight: 1}}
	for count, want := range map[int]map[string]int{3: {"common": 1, "slow": 1, "rare": 1}, 50: {"common": 40, "slow": 5, "rare": 5}} {
		plan, got := Plan(7, count, time.Second, kinds), map[string]int{}
		for i, fault := range plan {
			got[fault.Kind]++
			if fault.Number != i+1 || fault.At < plan[max(i-1, 0)].At || fault.At >= time.Duration(count)*time.Second || fault.Hold > time.Minute {
				t.Errorf("fault %d of %d is %s", i+1, count, fault)
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if !slices.Equal(plan, Plan(7, count, time.Second, kinds)) || slices.Equal(plan, Plan(8, count, time.Second, kinds)) {
			t.Errorf("want the same %d faults from one seed, and others from another", count)
		}
	}
}
