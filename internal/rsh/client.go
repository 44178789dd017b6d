package rsh

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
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
	host, command := args[0], strings.Join(skipOptions(args[1:]), " ")
	address, err := lookUp(folder, host)
	if err != nil {
		return 0, err
	}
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

// lookUp finds a host's address. A user before its name, and a domain after it, do not matter.
func lookUp(folder, host string) (string, error) {
	peers, err := os.Open(filepath.Join(folder, PeersFile))
	if err != nil {
		return "", err
	}
	defer func() { _ = peers.Close() }()
	wanted, _, _ := strings.Cut(host[strings.IndexByte(host, '@')+1:], ".")
	for lines := bufio.NewScanner(peers); lines.Scan(); {
		if name, address, _ := strings.Cut(lines.Text(), " "); name == wanted {
			return address, nil
		}
	}
	return "", fmt.Errorf("%s is not one of this job's hosts; use the names in %s", host, filepath.Join(folder, "hostfile"))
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
