package smi

import (
	"bytes"
	"encoding/xml"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxDevices limits how many GPUs and slices are read.
const maxDevices = 1024

// Usage is what is known of a device's load. Memory is in bytes, and utilisation in percent.
type Usage struct {
	Utilisation *float64 `json:"utilisation,omitempty"`
	MemoryUsed  *int64   `json:"memoryUsed,omitempty"`
	MemoryTotal *int64   `json:"memoryTotal,omitempty"`
}

// GPU is a card.
type GPU struct {
	Index       int
	UUID, Model string
	// MIG says that it can be used only through its Slices, of which there may be none.
	MIG, MIGCapable bool
	Slices          []Slice
	Usage
}

// Slice is a MIG device.
type Slice struct {
	// Index counts within the GPU.
	Index int
	// Profile is as nvidia-smi writes it: 1g.10gb, 1g.10gb+me or 1c.3g.20gb.
	UUID, Profile string
	Usage
}

var (
	gpuLine   = regexp.MustCompile(`^GPU (\d{1,4}): (.{1,200}) \(UUID: (?:GPU-)?([0-9a-fA-F-]{8,64})\)$`)
	sliceLine = regexp.MustCompile(`^MIG ((?:\d+c\.)?\d+g\.\d+gb[a-z+,.-]{0,20})\s+Device\s+(\d{1,4}): \(UUID: (MIG-(?:GPU-)?[0-9a-fA-F/-]{8,64})\)$`)
)

// lines takes a carriage return for a line's end too, and leaves out empty lines.
func lines(output []byte) iter.Seq[[]byte] {
	return bytes.FieldsFuncSeq(output, func(r rune) bool { return r == '\n' || r == '\r' })
}

// parseList reads the output of -L.
func parseList(output []byte) []GPU {
	var gpus []GPU
	seen, inGPU := map[string]bool{}, false
	for raw := range lines(output) {
		line := strings.TrimSpace(string(raw))
		if match := gpuLine.FindStringSubmatch(line); match != nil && !seen[match[3]] {
			index, _ := strconv.Atoi(match[1])
			gpus, seen[match[3]], inGPU = append(gpus, GPU{Index: index, Model: match[2], UUID: "GPU-" + match[3]}), true, true
		} else if !strings.HasPrefix(line, "MIG ") {
			inGPU = inGPU && line == ""
		} else if inGPU {
			// Even a slice that cannot be read shows that its GPU is not whole.
			parent := &gpus[len(gpus)-1]
			parent.MIG, parent.MIGCapable = true, true
			if match := sliceLine.FindStringSubmatch(line); match != nil && !seen[match[3]] {
				index, _ := strconv.Atoi(match[2])
				parent.Slices, seen[match[3]] = append(parent.Slices, Slice{Index: index, Profile: match[1], UUID: match[3]}), true
			}
		}
		if len(seen) == maxDevices {
			break
		}
	}
	return gpus
}

type memory struct {
	Total string `xml:"total"`
	Used  string `xml:"used"`
}

func (m memory) usage() Usage {
	inBytes := func(text string) *int64 {
		if count, err := strconv.ParseUint(strings.TrimSuffix(text, " MiB"), 10, 32); err == nil {
			return new(int64(count) << 20)
		}
		return nil // "N/A" or "Insufficient Permissions"
	}
	return Usage{MemoryUsed: inBytes(m.Used), MemoryTotal: inBytes(m.Total)}
}

// addDetails reads the output of -q -x, which alone tells a slice's memory, and alone lacks its UUID.
func addDetails(gpus []GPU, output []byte) {
	var log struct {
		GPUs []struct {
			UUID   string `xml:"uuid"`
			MIG    string `xml:"mig_mode>current_mig"`
			Load   string `xml:"utilization>gpu_util"`
			Memory memory `xml:"fb_memory_usage"`
			Slices []struct {
				Index  string `xml:"index"`
				Memory memory `xml:"fb_memory_usage"`
			} `xml:"mig_devices>mig_device"`
		} `xml:"gpu"`
	}
	_ = xml.Unmarshal(bytes.ToValidUTF8(output, nil), &log) // what came before a fault still counts
	for _, told := range log.GPUs {
		i := slices.IndexFunc(gpus, func(gpu GPU) bool { return gpu.UUID == told.UUID })
		if i < 0 {
			continue
		}
		gpu := &gpus[i]
		gpu.MIG = gpu.MIG || told.MIG == "Enabled"
		gpu.MIGCapable, gpu.Usage = gpu.MIG || told.MIG == "Disabled", told.Memory.usage()
		if percent, err := strconv.ParseUint(strings.TrimSuffix(told.Load, " %"), 10, 8); err == nil && percent <= 100 {
			gpu.Utilisation = new(float64(percent))
		}
		for _, slice := range told.Slices {
			if j := slices.IndexFunc(gpu.Slices, func(s Slice) bool { return strconv.Itoa(s.Index) == slice.Index }); j >= 0 {
				gpu.Slices[j].Usage = slice.Memory.usage()
			}
		}
	}
}
