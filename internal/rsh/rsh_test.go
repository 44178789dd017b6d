package rsh_test

import (
	"context"
	"crypto/ed25519"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/trainyard-ml/trainyard/internal/rsh"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folderFor holds a new key, and lists a launcher and a worker.
func folderFor(t *testing.T, worker net.Addr) string {
	folder := t.TempDir()
	key, _, err := rsh.NewKey()
	check(t, err)
	check(t, os.WriteFile(filepath.Join(folder, rsh.KeyFile), key, 0o600))
	check(t, os.WriteFile(filepath.Join(folder, rsh.PeersFile), []byte("t-launcher self\nt-worker-0 "+worker.String()+"\n"), 0o600))
	return folder
}

type worker struct {
	folder  string
	address net.Addr
	ended   chan struct{}
}

func serve(t *testing.T, once bool) worker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	w := worker{folderFor(t, listener.Addr()), listener.Addr(), make(chan struct{})}
	go func() {
		defer close(w.ended)
		if err := (&rsh.Server{Folder: w.folder, Once: once, Slots: 2}).Serve(t.Context(), listener); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() { <-w.ended })
	return w
}

func TestACommandKeepsItsStreamsAndStatus(t *testing.T) {
	w := serve(t, false)
	for _, host := range [][]string{{"t-worker-0"}, {"-x", "-o", "ConnectionAttempts=10", "me@t-worker-0.t.ns.svc", "-n"}, {"t-launcher"}} {
		var out, errs strings.Builder
		status, err := rsh.Run(t.Context(), w.folder, append(host, "cat;", "echo wrong >&2;", "exit 3"), rsh.Streams{In: strings.NewReader("in"), Out: &out, Err: &errs})
		if status != 3 || err != nil || out.String() != "in" || errs.String() != "wrong\n" {
			t.Errorf("%v: got %d, %v, %q, %q", host, status, err, &out, &errs)
		}
	}
	if _, err := rsh.Run(t.Context(), w.folder, []string{"elsewhere", "true"}, rsh.Streams{}); err == nil || !strings.Contains(err.Error(), "not one of this job's hosts") {
		t.Errorf("an unknown host gave %v", err)
	}
}

func TestAnotherJobsKeyRunsNothing(t *testing.T) {
	w, trace := serve(t, false), filepath.Join(t.TempDir(), "ran")
	_, err := rsh.Run(t.Context(), folderFor(t, w.address), []string{"t-worker-0", "touch", trace}, rsh.Streams{})
	if _, absent := os.Stat(trace); err == nil || absent == nil {
		t.Errorf("the launcher got %v, and the command's file %v", err, absent)
	}
	// A caller that does not care whom it talks to is refused too.
	_, key, _ := ed25519.GenerateKey(nil)
	signer, err := ssh.NewSignerFromKey(key)
	check(t, err)
	_, err = ssh.Dial("tcp", w.address.String(), &ssh.ClientConfig{
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: func(string, net.Addr, ssh.PublicKey) error { return nil },
	})
	if err == nil || !strings.Contains(err.Error(), "unable to authenticate") {
		t.Errorf("another key gave %v", err)
	}
}

func TestACommandEndsWithItsCallerAndAOnceServerWithIt(t *testing.T) {
	w, trace := serve(t, true), filepath.Join(t.TempDir(), "stopped")
	probe, err := net.Dial("tcp", w.address.String()) // is no caller
	check(t, err)
	check(t, probe.Close())

	ctx, hangUp := context.WithCancel(t.Context())
	said, out := io.Pipe()
	go func() {
		_, _ = said.Read(make([]byte, 16))
		hangUp()
	}()
	_, err = rsh.Run(ctx, w.folder, []string{"t-worker-0", "trap 'touch " + trace + "; exit' TERM; echo up; while :; do sleep 0.05; done"}, rsh.Streams{Out: out})
	<-w.ended
	if _, absent := os.Stat(trace); err == nil || absent != nil {
		t.Errorf("the caller got %v, and the command's file %v", err, absent)
	}
}

func TestAOnceServerWaitsForAllItsRanks(t *testing.T) {
	w := serve(t, true)
	t.Setenv("OMPI_COMM_WORLD_SIZE", "4")
	for _, rank := range []string{"2", "3"} {
		t.Setenv("OMPI_COMM_WORLD_RANK", rank)
		if status, err := rsh.RunRank(t.Context(), w.folder, []string{"true"}, rsh.Streams{Err: io.Discard}); status != 0 || err != nil {
			t.Fatalf("rank %s: %d, %v", rank, status, err)
		}
	}
	<-w.ended
}

func TestEmptySlotsAreWarnedOf(t *testing.T) {
	w := serve(t, false)
	t.Setenv("OMPI_COMM_WORLD_RANK", "0")
	t.Setenv(rsh.SlotsVariable, "1")
	for size, warned := range map[string]bool{"1": true, "2": false} {
		t.Setenv("OMPI_COMM_WORLD_SIZE", size)
		var errs strings.Builder
		if _, err := rsh.RunRank(t.Context(), w.folder, []string{"true"}, rsh.Streams{Err: &errs}); err != nil || strings.Contains(errs.String(), "1 of 2 slots") != warned {
			t.Errorf("%s ranks: got %v and %q", size, err, &errs)
		}
	}
}

func TestARankKeepsItsWords(t *testing.T) {
	w := serve(t, false)
	t.Setenv("OMPI_COMM_WORLD_RANK", "1")
	t.Setenv("OMPI_COMM_WORLD_SIZE", "2")
	var out strings.Builder
	status, err := rsh.RunRank(t.Context(), w.folder, []string{"printf", "%s|", "it's", "$HOME `id`", ""}, rsh.Streams{Out: &out})
	if status != 0 || err != nil || out.String() != "it's|$HOME `id`||" {
		t.Errorf("got %d, %v, %q", status, err, &out)
	}
}
