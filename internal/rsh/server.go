package rsh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// maxHandshakes bounds what strangers can make a server hold.
	maxHandshakes = 64
	maxVariables  = 10000
	// killAfter is how long a command has to end once its caller or its server is gone.
	killAfter = 20 * time.Second
	// notStarted is a shell's status for a command that it cannot run.
	notStarted = 127
)

// variable is the payload of SSH's env request.
type variable struct{ Name, Value string }

// Server runs commands for whoever holds the job's key, with its own folder and environment.
type Server struct {
	// Folder holds the key.
	Folder string
	// Once ends the server once it has had callers, and has none left.
	Once bool
	// Slots is how many callers it must have had by then, if each brings one rank.
	Slots int32

	callers, ranks atomic.Int32
	commands       sync.WaitGroup
}

// Serve serves until ctx ends. It then ends the commands that still run, and waits for them.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	key, err := readKey(s.Folder)
	if err != nil {
		return err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(offered.Marshal(), key.PublicKey().Marshal()) {
			return nil, errors.New("not this job's key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(key)
	defer s.commands.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		connection, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		handshakes <- struct{}{}
		go func() {
			defer func() { _ = connection.Close() }()
			_ = connection.SetDeadline(time.Now().Add(handshakeLimit))
			_, channels, requests, err := ssh.NewServerConn(connection, config)
			if <-handshakes; err != nil { // a probe, or a stranger
				return
			}
			_ = connection.SetDeadline(time.Time{})
			go ssh.DiscardRequests(requests)
			s.callers.Add(1)
			if s.serveCaller(ctx, channels); s.callers.Add(-1) == 0 && s.Once && !s.expectsRanks() {
				stop()
			}
		}()
	}
}

func (s *Server) expectsRanks() bool {
	ranks := s.ranks.Load()
	return ranks > 0 && ranks < s.Slots
}

// serveCaller returns once the caller has hung up.
func (s *Server) serveCaller(ctx context.Context, channels <-chan ssh.NewChannel) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for offer := range channels {
		if offer.ChannelType() != "session" || ctx.Err() != nil {
			_ = offer.Reject(ssh.Prohibited, "only commands are run here")
		} else if channel, requests, err := offer.Accept(); err == nil {
			s.commands.Go(func() { s.serveSession(ctx, channel, requests) })
		}
	}
}

func (s *Server) serveSession(ctx context.Context, channel ssh.Channel, requests <-chan *ssh.Request) {
	defer func() { _ = channel.Close() }()
	env := os.Environ()
	for request := range requests {
		if offered := (variable{}); request.Type == "env" && len(env) < maxVariables && ssh.Unmarshal(request.Payload, &offered) == nil {
			if env = inherit(env, offered.Name, offered.Value); offered.Name == rankVariable {
				s.ranks.Add(1)
			}
			_ = request.Reply(true, nil)
			continue
		}
		var payload struct{ Command string }
		accepted := request.Type == "exec" && ssh.Unmarshal(request.Payload, &payload) == nil
		if _ = request.Reply(accepted, nil); !accepted {
			continue
		}
		go ssh.DiscardRequests(requests)
		status, err := ExitStatus(runShell(ctx, payload.Command, env, channel))
		if err != nil {
			status = notStarted
			_, _ = fmt.Fprintf(channel.Stderr(), "trainyard: a worker's image needs /bin/sh: %v\n", err)
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(status)}))
		return
	}
}

func runShell(ctx context.Context, command string, env []string, channel ssh.Channel) error {
	shell := exec.Command("/bin/sh", "-c", command)
	shell.Env = env
	shell.Stdout, shell.Stderr, shell.SysProcAttr = channel, channel.Stderr(), &syscall.SysProcAttr{Setpgid: true}
	// With a reader for its input, Wait would also wait for the caller to close that.
	input, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(input, channel)
		_ = input.Close()
	}()
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGTERM)
		select {
		case <-ended:
		case <-time.After(killAfter):
			_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
		}
	})()
	return shell.Wait()
}

// ExitStatus turns the result of running a command into a shell's exit status. The error is that of one that did not run.
func ExitStatus(err error) (int, error) {
	var exit *exec.ExitError
	if !errors.As(err, &exit) {
		return 0, err
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return exit.ExitCode(), nil
}
