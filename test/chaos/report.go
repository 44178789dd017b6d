package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Report returns the tables of the faults that struck and of the verdicts.
func Report(events []Event, verdicts []Verdict) string {
	struck, total := map[string]int{}, 0
	for _, event := range events {
		if event.What == Struck {
			struck[event.Name]++
			total++
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "FAULT\tINJECTED")
	for _, kind := range slices.Sorted(maps.Keys(struck)) {
		fmt.Fprintf(table, "%s\t%d\n", kind, struck[kind])
	}
	fmt.Fprintf(table, "all\t%d\n\nINVARIANT\tVIOLATIONS\tCHECKED\n", total)
	for _, v := range verdicts {
		var checked []string
		for _, things := range slices.Sorted(maps.Keys(v.Checked)) {
			checked = append(checked, fmt.Sprint(v.Checked[things], " ", things))
		}
		fmt.Fprintf(table, "%s\t%d\t%s\n", v.Invariant, len(v.Violations), strings.Join(checked, ", "))
	}
	_ = table.Flush() // a Builder takes anything
	return text.String()
}
