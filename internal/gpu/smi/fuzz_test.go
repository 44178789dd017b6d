package smi

import (
	"slices"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	const details = `<nvidia_smi_log><gpu><uuid>GPU-11111111</uuid><mig_mode><current_mig>Enabled</current_mig></mig_mode>
<utilization><gpu_util>46 %</gpu_util></utilization><fb_memory_usage><total>40 MiB</total><used>N/A</used></fb_memory_usage>
<mig_devices><mig_device><index>0</index><fb_memory_usage><used>1 MiB</used></fb_memory_usage></mig_device></mig_devices></gpu></nvidia_smi_log>`
	const list = "GPU 0: A100 (UUID: GPU-11111111)\n  MIG 1g.5gb  Device  0: (UUID: MIG-22222222)\r\nGPU 1: Orin (nvgpu) (UUID: 33333333)\n"
	f.Add(list, details)
	f.Add(list, strings.Replace(details, "46 %", "255 %", 1))
	f.Fuzz(func(t *testing.T, list, details string) {
		gpus := parseList([]byte(list))
		var uuids []string
		for _, gpu := range gpus {
			uuids = append(uuids, gpu.UUID)
			for _, slice := range gpu.Slices {
				uuids = append(uuids, slice.UUID)
			}
		}
		// A comma would make two devices of one in CUDA_VISIBLE_DEVICES.
		if len(uuids) > maxDevices || len(slices.Compact(slices.Sorted(slices.Values(uuids)))) != len(uuids) || strings.Contains(strings.Join(uuids, ""), ",") {
			t.Errorf("the devices are %q", uuids)
		}
		addDetails(gpus, []byte(details))
		for _, gpu := range gpus {
			if len(gpu.Slices) > 0 && !gpu.MIG || gpu.MIG && !gpu.MIGCapable || gpu.Utilisation != nil && *gpu.Utilisation > 100 {
				t.Errorf("got %+v", gpu)
			}
		}
	})
}
