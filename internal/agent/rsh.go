package agent

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/rsh"
)

// unreachable is the status of ssh itself when it fails.
const unreachable = 255

func mpiFolder() string { return cmp.Or(os.Getenv(rsh.FolderVariable), "/etc/mpi") }

// remoteShell runs a command in one of the job's workers. Its arguments start with the verb.
func remoteShell(args []string) int {
	run := rsh.Run
	if args[0] == rsh.RankCommand {
		run = rsh.RunRank
	}
	status, err := run(context.Background(), mpiFolder(), args[1:], rsh.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	if err != nil {
		sayf("%v", err)
		return unreachable
	}
	return status
}

// serveShell serves the launcher. Its arguments are the verb, and then the worker's own command, if any.
func serveShell(args []string) (int, error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	if os.Getpid() == 1 { // MPI's daemons leave orphans, which a container's first process must collect
		own, err := os.Executable()
		if err != nil {
			return 0, err
		}
		return runRanks(ctx, launch{command: append([]string{own, cmdline.LocalCommand}, args...), envs: [][]string{os.Environ()}}, os.Stderr)
	}
	address := os.Getenv(rsh.ListenVariable)
	if address == "" {
		return 0, fmt.Errorf("%s is not set; this command is for the workers of an MPI job", rsh.ListenVariable)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return 0, fmt.Errorf("cannot serve the launcher: %w", err)
	}
	slots, _ := strconv.ParseInt(os.Getenv(rsh.SlotsVariable), 10, 32)
	server := &rsh.Server{Folder: mpiFolder(), Slots: int32(slots), Once: args[0] == rsh.ServeOnceCommand}
	if len(args) == 1 {
		if err := server.Serve(ctx, listener); err != nil || ctx.Err() == nil {
			return 0, err
		}
		return terminated, nil // its work was not done, so it must not count as having succeeded
	}
	serving, stopServing := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() { served <- server.Serve(serving, listener) }()
	own := exec.Command(args[1], args[2:]...) // in our group, so that it gets our signals
	own.Stdout, own.Stderr = os.Stdout, os.Stderr
	status, err := rsh.ExitStatus(own.Run())
	stopServing()
	return status, cmp.Or(err, <-served)
}
