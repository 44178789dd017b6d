// Package smitest stands in for nvidia-smi, with output in its formats.
package smitest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
)

// The UUIDs in List.
const (
	Whole  = "GPU-bbbbbbbb-0000-4000-8000-000000000001"
	SliceA = "MIG-aaaaaaaa-0000-5000-8000-00000000000a"
	SliceB = "MIG-aaaaaaaa-0000-5000-8000-00000000000b"
	SliceC = "MIG-aaaaaaaa-0000-5000-8000-00000000000c"
)

// List is -L for a GPU in slices, a whole one, and one in MIG mode without slices.
const List = `GPU 0: NVIDIA A100-SXM4-80GB (UUID: GPU-aaaaaaaa-0000-4000-8000-000000000000)
  MIG 1g.10gb     Device  0: (UUID: ` + SliceA + `)
  MIG 1g.10gb     Device  1: (UUID: ` + SliceB + `)
  MIG 1g.10gb+me  Device  2: (UUID: ` + SliceC + `)
GPU 1: NVIDIA L4 (UUID: ` + Whole + `)
GPU 2: NVIDIA A100-SXM4-80GB (UUID: GPU-cccccccc-0000-4000-8000-000000000002)
`

// Query is the part of -q -x that is read, for the same machine.
const Query = `<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
	<gpu id="00000000:01:00.0">
		<mig_mode><current_mig>Enabled</current_mig><pending_mig>Enabled</pending_mig></mig_mode>
		<mig_devices>
			<mig_device><index>0</index><fb_memory_usage><total>9728 MiB</total><used>12 MiB</used></fb_memory_usage></mig_device>
			<mig_device><index>1</index><fb_memory_usage><total>9728 MiB</total><used>512 MiB</used></fb_memory_usage></mig_device>
		</mig_devices>
		<uuid>GPU-aaaaaaaa-0000-4000-8000-000000000000</uuid>
		<fb_memory_usage><total>Insufficient Permissions</total><used>Insufficient Permissions</used></fb_memory_usage>
		<utilization><gpu_util>N/A</gpu_util></utilization>
	</gpu>
	<gpu id="00000000:02:00.0">
		<mig_mode><current_mig>N/A</current_mig></mig_mode>
		<mig_devices>None</mig_devices>
		<uuid>` + Whole + `</uuid>
		<fb_memory_usage><total>23034 MiB</total><used>2048 MiB</used></fb_memory_usage>
		<utilization><gpu_util>37 %</gpu_util></utilization>
	</gpu>
	<gpu id="00000000:03:00.0">
		<mig_mode><current_mig>Enabled</current_mig></mig_mode>
		<uuid>GPU-cccccccc-0000-4000-8000-000000000002</uuid>
	</gpu>
</nvidia_smi_log>
`

// Program is the path of a stand-in.
type Program string

// New returns one that prints List and Query.
func New(t *testing.T) Program {
	p := Program(filepath.Join(t.TempDir(), "nvidia-smi"))
	if err := os.WriteFile(string(p), []byte("#!/bin/sh\n. \"$0.sh\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	p.Print(t, List, Query)
	return p
}

// Print has it answer -L and -q -x so.
func (p Program) Print(t *testing.T, list, query string) {
	p.Run(t, "case \"$*\" in\n-L) printf %s '"+list+"' ;;\n'-q -x') printf %s '"+query+"' ;;\n*) exit 2 ;;\nesac")
}

// Run has it run a shell script.
func (p Program) Run(t *testing.T, script string) {
	if err := atomicfile.Write(string(p)+".sh", []byte(script)); err != nil {
		t.Fatal(err)
	}
}
