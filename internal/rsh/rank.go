package rsh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

const rankVariable = "OMPI_COMM_WORLD_RANK"

// RunRank runs a rank that Open MPI has started beside its launcher in the worker
// that has its slot, and returns its exit status.
func RunRank(ctx context.Context, folder string, command []string, streams Streams) (int, error) {
	peers, err := readPeers(folder)
	if err != nil {
		return 0, err
	}
	rank, rankErr := strconv.ParseUint(os.Getenv(rankVariable), 10, 31)
	size, sizeErr := strconv.ParseUint(os.Getenv("OMPI_COMM_WORLD_SIZE"), 10, 31)
	if rankErr != nil || sizeErr != nil || len(command) == 0 || len(peers) == 0 {
		return 0, errors.New("this command is for Open MPI's mpirun to start, in a job that has workers")
	}
	if slots, _ := strconv.Atoi(os.Getenv(SlotsVariable)); rank == 0 && int(size) < slots*len(peers) {
		_, _ = fmt.Fprintf(streams.Err, "trainyard: warning: mpirun has filled %d of %d slots. On one machine all workers are one host to it, "+
			"so an option such as -npernode counts once; give -n instead.\n", size, slots*len(peers))
	}
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	line := "cd " + quote(dir) + " 2>/dev/null; exec"
	for _, word := range command {
		line += " " + quote(word)
	}
	// With a rank for every slot, this is the order of the host file.
	host := peers[int(rank)*len(peers)/int(max(size, rank+1))]
	return host.run(ctx, folder, line, os.Environ(), streams)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// inherit adds a variable of the launcher's to a worker's environment. The worker's
// own stay, and so do its GPUs, but what mpirun tells a rank always counts.
func inherit(env []string, name, value string) []string {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	_, isOwn := os.LookupEnv(name)
	if slices.ContainsFunc([]string{"OMPI_", "PMIX_", "PRTE_"}, hasPrefix) ||
		!isOwn && !hasPrefix("NVIDIA_") && name != "CUDA_VISIBLE_DEVICES" {
		return append(env, fmt.Sprintf("%s=%s", name, value))
	}
	return env
}
