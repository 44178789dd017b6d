package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/trainyard-ml/trainyard/internal/gpu"
)

func (a *app) gpusCommand() *cobra.Command {
	var output format
	command := &cobra.Command{
		Use:   "gpus",
		Short: "Show each node, GPU and MIG slice, and who holds it",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := a.connect(command.Context()); err != nil {
				return err
			}
			var holdings gpu.Holdings
			if err := a.target.Report(command.Context(), a.namespace, gpu.HoldingsReport, &holdings); err != nil {
				return err
			}
			if output.json {
				return a.printJSON(holdings)
			}
			return a.printHoldings(holdings, time.Now())
		},
	}
	output.addFlag(command)
	return command
}

func (a *app) printHoldings(holdings gpu.Holdings, now time.Time) error {
	nodes := [][]string{{"NODE", "STATE", "DEVICES HELD", "CPUS REQUESTED", "MEMORY REQUESTED"}}
	devices := [][]string{{"NODE", "DEVICE", "MODEL", "SLICE", "UTILISATION", "MEMORY", "HELD BY", "POD", "FOR"}}
	for _, node := range holdings.Nodes {
		held := 0
		for _, device := range node.Devices {
			row := describeReading(node.Name, device.Reading)
			if device.Shared {
				row[2] += " (shared)"
			}
			if holder := device.Holder; holder == nil {
				row = append(row, "free", "-", "-")
			} else {
				held++
				row = append(row, holder.Namespace+"/"+cmp.Or(holder.Job, holder.Pod, "(hidden)"), cmp.Or(holder.Pod, "-"), duration.HumanDuration(max(now.Sub(holder.Since), 0)))
			}
			devices = append(devices, row)
		}
		for _, reading := range node.Unmatched {
			devices = append(devices, append(describeReading(node.Name, reading), "(one of the above)", "-", "-"))
		}
		nodes = append(nodes, []string{
			node.Name, node.State, fmt.Sprintf("%d/%d", held, len(node.Devices)),
			cores(node.MilliCPU.Requested) + "/" + cores(node.MilliCPU.Allocatable), gibibytes(&node.Memory.Requested, &node.Memory.Allocatable),
		})
	}
	err := a.printTable(nodes)
	if len(devices) > 1 {
		a.printf("\n")
		err = cmp.Or(err, a.printTable(withoutEmptyColumns(devices)))
	} else {
		a.say("No NVIDIA GPU is offered to jobs.")
	}
	for _, note := range holdings.Notes {
		a.say(note)
	}
	return err
}

func describeReading(node string, reading gpu.Reading) []string {
	load := "-"
	if reading.Utilisation != nil {
		load = fmt.Sprintf("%.0f%%", *reading.Utilisation)
	}
	return []string{node, cmp.Or(reading.Index, "-"), cmp.Or(reading.Model, "GPU"), cmp.Or(reading.Profile, "-"), load, gibibytes(reading.MemoryUsed, reading.MemoryTotal)}
}

func cores(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }

// gibibytes words a part of a whole, as far as they are known.
func gibibytes(amounts ...*int64) string {
	var words []string
	for _, amount := range amounts {
		if amount == nil {
			break
		}
		words = append(words, fmt.Sprintf("%.1f", float64(*amount)/(1<<30)))
	}
	if len(words) == 0 {
		return "-"
	}
	return strings.Join(words, "/") + " GiB"
}

func withoutEmptyColumns(rows [][]string) [][]string {
	for column := len(rows[0]) - 1; column >= 0; column-- {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "-" }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	return rows
}
