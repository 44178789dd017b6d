// Package dcgm reads the load of a cluster's GPUs from NVIDIA's DCGM exporters.
package dcgm

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"

	"github.com/trainyard-ml/trainyard/internal/gpu"
)

const (
	utilisation = "DCGM_FI_DEV_GPU_UTIL"
	// engineActive is a ratio, and all that is told of a slice's load.
	engineActive   = "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
	memoryUsed     = "DCGM_FI_DEV_FB_USED"
	memoryFree     = "DCGM_FI_DEV_FB_FREE"
	memoryReserved = "DCGM_FI_DEV_FB_RESERVED"

	maxReadings = 1024
	// maxValue is below the numbers with which DCGM says that it has none.
	maxValue = 1 << 30
)

var (
	sample = regexp.MustCompile(`^(` + utilisation + `|` + engineActive + `|DCGM_FI_DEV_FB_(?:USED|FREE|RESERVED))\{(.*)\} +(\S+)`)
	label  = regexp.MustCompile(`(\w+)="((?:[^"\\]|\\.){0,253})"`)
)

// parse reads an exporter's page. A device that several pods share has a reading for each.
func parse(page []byte) []gpu.Reading {
	var order []gpu.Reading
	values := map[gpu.Reading]map[string]float64{}
	for line := range bytes.Lines(page) {
		match := sample.FindSubmatch(line)
		if match == nil {
			continue
		}
		device := deviceOf(match[2])
		value, err := strconv.ParseFloat(string(match[3]), 64)
		if inRange := value >= 0 && value < maxValue; err != nil || !inRange || device.Index == "" {
			continue
		}
		if values[device] == nil {
			if len(order) == maxReadings {
				break
			}
			order, values[device] = append(order, device), map[string]float64{}
		}
		values[device][string(match[1])] = value
	}
	for i, device := range order {
		told := values[device]
		if percent, found := told[utilisation]; found && percent <= 100 {
			order[i].Utilisation = &percent
		} else if ratio, found := told[engineActive]; found {
			order[i].Utilisation = new(100 * min(ratio, 1))
		}
		if used, found := told[memoryUsed]; found {
			order[i].MemoryUsed = new(int64(used) << 20)
			if free, found := told[memoryFree]; found {
				order[i].MemoryTotal = new(int64(used+free+told[memoryReserved]) << 20)
			}
		}
	}
	return order
}

func deviceOf(text []byte) gpu.Reading {
	labels := map[string]string{}
	for _, match := range label.FindAllSubmatch(text, -1) {
		labels[string(match[1])] = string(match[2])
	}
	device := gpu.Reading{Index: labels["gpu"], Model: gpu.Product(labels["modelName"]), Profile: gpu.Profile(labels["GPU_I_PROFILE"])}
	if device.Profile == "" {
		device.UUID = cmp.Or(labels["UUID"], labels["uuid"]) // a slice is given its GPU's
	} else if device.Index != "" {
		device.Index += "/" + labels["GPU_I_ID"]
	}
	if pod := cmp.Or(labels["pod"], labels["pod_name"]); pod != "" {
		device.Pod = cmp.Or(labels["namespace"], labels["pod_namespace"]) + "/" + pod
	}
	return device
}
