// Package rsh is the remote shell with which mpirun starts ranks in workers that
// have no sshd. It speaks SSH, and both ends prove that they hold the job's one key.
package rsh

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
)

// What pods hold of this package. They outlive an upgrade, so all of it keeps its meaning.
const (
	// ShellCommand is followed by a host and a command, like rsh.
	ShellCommand = "rsh"
	// RankCommand is followed by the command of a rank, which it runs in that rank's worker.
	RankCommand = "rsh-rank"
	// ServeCommand serves for as long as the command that follows it runs, or without one for ever.
	ServeCommand = "rsh-serve"
	// ServeOnceCommand serves until the commands of one mpirun have ended.
	ServeOnceCommand = "rsh-serve-once"

	// AgentVariable holds the agent's path, FolderVariable that of the files below, and ListenVariable a server's address.
	AgentVariable  = "TRAINYARD_AGENT"
	FolderVariable = "TRAINYARD_MPI_DIR"
	ListenVariable = "TRAINYARD_RSH_ADDRESS"
	// SlotsVariable holds each host's slots, and LeadVariable an address where the first rank may listen.
	SlotsVariable = "TRAINYARD_MPI_SLOTS"
	LeadVariable  = "TRAINYARD_MPI_LEAD"

	// KeyFile holds the job's private key.
	KeyFile = "key"
	// PeersFile has a line for each host: its name, a space, and its address or Self.
	PeersFile = "peers"
	// Self is the address of the launcher.
	Self = "self"
)

// NewKey returns a private key as PEM, and its public key as a line of authorized_keys.
func NewKey() (private, public []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, nil, err
	}
	authorized, err := ssh.NewPublicKey(&key.PublicKey)
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), ssh.MarshalAuthorizedKey(authorized), nil
}

func readKey(folder string) (ssh.Signer, error) {
	data, err := os.ReadFile(filepath.Join(folder, KeyFile))
	if err != nil {
		return nil, fmt.Errorf("reading the job's key: %w", err)
	}
	return ssh.ParsePrivateKey(data)
}
