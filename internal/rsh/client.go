package rsh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// connectWithin covers a cached DNS miss, and a worker that starts with its launcher.
	connectWithin  = 5 * time.Minute
	handshakeLimit = 15 * time.Second
	// valueOptions are the options of ssh and rsh that take a value.
	valueOptions = "bcDEeFIiJLlmOopQRSWw"
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run runs "[OPTION...] HOST COMMAND..." as rsh would, and returns the command's exit status.
func Run(ctx context.Context, folder string, args []string, streams Streams) (int, error) {
	args = skipOptions(args)
	if len(args) < 2 {
		return 0, errors.New("give a host and a command")
	}
	peers, err := readPeers(folder)
	if err != nil {
		return 0, err
	}
	// A user before the host's name, and a domain after it, do not matter.
	name, _, _ := strings.Cut(args[0][strings.IndexByte(args[0], '@')+1:], ".")
	i := slices.IndexFunc(peers, func(p peer) bool { return p.name == name })
	if i < 0 {
		return 0, fmt.Errorf("%s is not one of this job's hosts; use the names in %s", args[0], filepath.Join(folder, "hostfile"))
	}
	return peers[i].run(ctx, folder, strings.Join(skipOptions(args[1:]), " "), nil, streams)
}

type peer struct{ name, address string }

func readPeers(folder string) ([]peer, error) {
	data, err := os.ReadFile(filepath.Join(folder, PeersFile))
	var peers []peer
	for line := range strings.Lines(string(data)) {
		name, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		peers = append(peers, peer{name, address})
	}
	return peers, err
}

// run runs a shell's command line on the peer, and offers it variables to inherit.
func (p peer) run(ctx context.Context, folder, command string, env []string, streams Streams) (int, error) {
	host, address := p.name, p.address
	if address == Self {
		shell := exec.CommandContext(ctx, "/bin/sh", "-c", command)
		shell.Stdin, shell.Stdout, shell.Stderr = streams.In, streams.Out, streams.Err
		return ExitStatus(shell.Run())
	}
	key, err := readKey(folder)
	if err != nil {
		return 0, err
	}
	client, err := connect(ctx, address, key, func(cause error) {
		_, _ = fmt.Fprintf(streams.Err, "trainyard: waiting for %s: %v\n", host, cause)
	})
	if err != nil {
		return 0, fmt.Errorf("cannot reach %s: %w; see whether its pod runs, and whether a NetworkPolicy closes %s", host, err, address)
	}
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	session, err := client.NewSession()
	if err != nil {
		return 0, err
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if _, err := session.SendRequest("env", false, ssh.Marshal(variable{name, value})); err != nil {
			return 0, err
		}
	}
	session.Stdin, session.Stdout, session.Stderr = streams.In, streams.Out, streams.Err
	var exit *ssh.ExitError
	if err := session.Run(command); errors.As(err, &exit) {
		return exit.ExitStatus(), nil
	} else if err != nil {
		return 0, fmt.Errorf("lost %s while its command ran; see that pod's state and log", host)
	}
	return 0, nil
}

func skipOptions(args []string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if option := args[0]; len(option) == 2 && strings.Contains(valueOptions, option[1:]) && len(args) > 1 {
			args = args[1:]
		}
		args = args[1:]
	}
	return args
}

func connect(ctx context.Context, address string, key ssh.Signer, slow func(error)) (*ssh.Client, error) {
	config := &ssh.ClientConfig{Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.FixedHostKey(key.PublicKey())}
	start, said := time.Now(), false
	for {
		connection, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", address)
		if err == nil {
			_ = connection.SetDeadline(time.Now().Add(handshakeLimit))
			secured, channels, requests, err := ssh.NewClientConn(connection, address, config)
			if err != nil {
				return nil, err
			}
			return ssh.NewClient(secured, channels, requests), connection.SetDeadline(time.Time{})
		}
		if time.Since(start) > connectWithin {
			return nil, err
		}
		if !said && time.Since(start) > 10*time.Second {
			said = true
			slow(err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}
