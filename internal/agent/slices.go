package agent

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/gpu/smi"
)

const cudaDevices = "CUDA_VISIBLE_DEVICES"

// ownSlices returns the UUIDs of the replica's MIG slices, if it has no other kind of device.
func ownSlices(lookup func(string) string) []string {
	named, byRuntime := lookup(cudaDevices), lookup("NVIDIA_VISIBLE_DEVICES")
	if _, hidden := os.LookupEnv(cudaDevices); named == "" && (hidden || byRuntime == "" || byRuntime == "all") {
		return nil
	}
	if named == "" && !strings.HasPrefix(byRuntime, "MIG-") && !strings.HasPrefix(byRuntime, "GPU-") {
		return listSlices() // they came by CDI, as mounts or by number
	} else if named == "" {
		named = byRuntime
	}
	uuids := strings.Split(named, ",")
	if slices.ContainsFunc(uuids, func(uuid string) bool { return !strings.HasPrefix(uuid, "MIG-") }) {
		return nil
	}
	return uuids
}

func listSlices() (uuids []string) {
	gpus, _ := smi.List(context.Background(), smi.Find()) // without it, there are none
	for _, gpu := range gpus {
		if !gpu.MIG {
			return nil
		}
		for _, slice := range gpu.Slices {
			uuids = append(uuids, slice.UUID)
		}
	}
	return uuids
}

// sliceVariables give a rank one slice, which is all that most drivers let a process see.
// Scripts take LOCAL_RANK for their device's number, so each rank passes for a node of its own.
func sliceVariables(p place, own []string) variables {
	if len(own) < 2 {
		return nil
	}
	v := variables{
		cudaDevices: own[p.local%len(own)], "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1, "GROUP_RANK": p.rank(), "NODE_RANK": p.rank(), "GROUP_WORLD_SIZE": p.world(),
		"FLAGS_selected_gpus": 0, "JAX_LOCAL_DEVICE_IDS": 0,
	}
	if p.lookup("PL_TRAINER_NUM_NODES") != "" {
		v["PL_TRAINER_NUM_NODES"], v["LT_NUM_NODES"], v["PL_TRAINER_DEVICES"] = p.world(), p.world(), 1
	}
	return v
}

// slices is empty for a replica of one process, which is left all its devices.
func (p place) slices() []string {
	if p.processes < 2 {
		return nil
	}
	return ownSlices(p.lookup)
}
