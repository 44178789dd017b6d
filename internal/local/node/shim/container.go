package shim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// Creating a container can mean copying a whole image, with some storage drivers.
	createTimeout = 10 * time.Minute
	engineTimeout = 30 * time.Second
	enginePoll    = 50 * time.Millisecond
	envFile       = "env"
)

// lacksWorkdir reads Podman's complaint. Importing regexp would delay every supervisor; see package sidedoor.
func lacksWorkdir(complaint string) bool {
	_, rest, _ := strings.Cut(complaint, `workdir "`)
	return strings.Contains(rest, `" does not exist`)
}

// Output runs a container engine's client with env added to the environment, and
// returns the last 2 KiB of its output. The error is in the engine's words.
func Output(ctx context.Context, env []string, engine string, args ...string) (string, error) {
	var stdout, stderr tail
	command := exec.CommandContext(ctx, engine, args...)
	command.Env = append(os.Environ(), env...)
	command.Stdout, command.Stderr = &stdout, &stderr
	command.WaitDelay = time.Second
	err := command.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.String(), nil
	case ctx.Err() != nil:
		return "", errors.New("it did not finish in time")
	case stderr.String() != "":
		return "", errors.New(stderr.String())
	}
	return "", errors.New(strings.TrimSpace(err.Error() + " " + stdout.String()))
}

func (c *Container) ask(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), engineTimeout)
	defer cancel()
	return Output(ctx, nil, c.Engine, append(args, c.Name)...)
}

type containerState struct {
	Status    string
	Running   bool
	OOMKilled bool
	ExitCode  int32
}

func (s containerState) began() bool {
	return !slices.Contains([]string{"created", "configured", "initialized"}, s.Status)
}

func (c *Container) inspect() (containerState, error) {
	var state containerState
	text, err := c.ask("container", "inspect", "--format", "{{.State.Status}} {{.State.Running}} {{.State.OOMKilled}} {{.State.ExitCode}}")
	if err == nil {
		_, err = fmt.Sscan(text, &state.Status, &state.Running, &state.OOMKilled, &state.ExitCode)
	}
	return state, err
}

// Identify returns the ID of a running container and of its first process, or nothing.
func (c *Container) Identify() (id string, pid int) {
	text, _ := c.ask("container", "inspect", "--format", "{{.Id}} {{.State.Pid}}")
	if _, err := fmt.Sscan(text, &id, &pid); err != nil {
		return "", 0
	}
	return id, pid
}

func (c *Container) remove() {
	// Podman's forced removal would first wait ten seconds for SIGTERM to work.
	_, _ = c.ask("kill")
	_, _ = c.ask("rm", "--force", "--volumes")
}

// attachedContainer is a container whose output an engine client is relaying.
// Unlike for a process, descendants are left alone: they are the engine's.
type attachedContainer struct {
	*Container
	detached  chan struct{}
	signalled atomic.Bool
}

func startContainer(run Run, container *Container, output *os.File) (workload, error) {
	err := container.create(run, nil)
	if err != nil && len(container.MakeWorkdirArgs) > 0 && lacksWorkdir(err.Error()) {
		container.remove()
		err = container.create(run, container.MakeWorkdirArgs)
	}
	if err != nil {
		container.remove()
		return nil, fmt.Errorf("cannot create the container: %w", err)
	}
	client := exec.Command(container.Engine, "start", "--attach", container.Name)
	client.Stdout, client.Stderr = output, output
	if err := client.Start(); err != nil {
		container.remove()
		return nil, err
	}
	attached := &attachedContainer{Container: container, detached: make(chan struct{})}
	go func() {
		defer close(attached.detached)
		_ = client.Wait()
	}()
	// Hooks, probes and signals need a container that really runs.
	for deadline := time.Now().Add(createTimeout); time.Now().Before(deadline); {
		detached := attached.pause()
		if state, err := container.inspect(); err == nil && state.began() {
			return attached, nil
		} else if detached {
			break
		}
	}
	cause, _ := container.ask("container", "inspect", "--format", "{{.State.Error}}")
	container.remove()
	if cause == "" {
		cause = "the engine's message is in the container's log"
	}
	return nil, fmt.Errorf("cannot start the container: %s", cause)
}

func (c *Container) create(run Run, extraArgs []string) error {
	if err := os.WriteFile(run.path(envFile), c.EnvFile, 0o600); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), createTimeout)
	defer cancel()
	args := slices.Concat([]string{"create", "--name", c.Name, "--env-file", run.path(envFile)}, extraArgs, c.CreateArgs)
	_, err := Output(ctx, c.CreateEnv, c.Engine, args...)
	if err == nil && c.Init {
		_, err = Output(ctx, nil, c.Engine, "init", c.Name)
	}
	return err
}

// pause waits a moment and reports whether the client has ended.
func (c *attachedContainer) pause() bool {
	select {
	case <-c.detached:
		return true
	case <-time.After(enginePoll):
		return false
	}
}

func (c *attachedContainer) signal(signal syscall.Signal) {
	c.signalled.Store(true)
	go func() {
		for {
			if _, err := c.ask("kill", "--signal", strconv.Itoa(int(signal))); err == nil {
				return
			}
			select {
			case <-c.detached:
				return
			case <-time.After(time.Second):
			}
		}
	}()
}

func (c *attachedContainer) wait() Exit {
	<-c.detached
	state, err := c.inspect()
	if err != nil || state.Running {
		c.remove()
		return Exit{Code: codeKilled, Reason: ReasonLost,
			Message: "The container was removed, or the connection to its engine broke, so the exit code is unknown."}
	}
	_, _ = c.ask("rm", "--force", "--volumes")
	if state.OOMKilled && state.ExitCode != 0 {
		return Exit{Code: state.ExitCode, Reason: ReasonOOMKilled}
	}
	if state.ExitCode == codeKilled && !c.signalled.Load() {
		// Podman does not always notice an out-of-memory kill.
		return Exit{Code: codeKilled, Message: "The container was killed, which most often means that it ran out of memory: check resources.limits.memory."}
	}
	return Exit{Code: state.ExitCode}
}
