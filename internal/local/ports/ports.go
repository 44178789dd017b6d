// Package ports gives the jobs on one machine ports that no other job has.
package ports

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
)

// The range lies below the ports that systems give to outgoing connections, and
// clear of the frameworks' defaults.
const (
	first = 24000
	count = 5000
	// perOwner, twice the pods that fit, keeps one huge job from taking them all.
	perOwner = 512
)

var loopback = net.IPv4(127, 0, 0, 1)

// Book remembers who has which port, across restarts.
//
// A job binds its TCP port only once it runs. Until then nothing would tell
// another home's book that the port is taken, so a book holds the UDP port of the
// same number, which all books try first.
type Book struct {
	path string

	mu       sync.Mutex
	byOwner  map[types.UID]map[string]int32
	lastUsed map[types.UID]time.Time
	claims   map[int32]*net.UDPConn
}

// Open reads the book at path, or starts one.
func Open(path string) (*Book, error) {
	b := &Book{path: path, byOwner: map[types.UID]map[string]int32{}, lastUsed: map[types.UID]time.Time{}, claims: map[int32]*net.UDPConn{}}
	if err := atomicfile.ReadJSON(path, &b.byOwner); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, named := range b.byOwner {
		for _, port := range named {
			b.claims[port] = claim(port) // running pods keep the port even if this fails
		}
	}
	return b, nil
}

// Port returns the port that an owner has under a name, reserving one at first.
func (b *Book) Port(owner types.UID, name string) (int32, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastUsed[owner] = time.Now()
	if port, ok := b.byOwner[owner][name]; ok {
		return port, nil
	}
	if len(b.byOwner[owner]) >= perOwner {
		return 0, fmt.Errorf("a job on one machine gets at most %d ports; lower its replicas, or run it on a cluster", perOwner)
	}
	port, err := b.reserve()
	if err != nil {
		return 0, err
	}
	if b.byOwner[owner] == nil {
		b.byOwner[owner] = map[string]int32{}
	}
	b.byOwner[owner][name] = port
	if err := atomicfile.WriteJSON(b.path, b.byOwner); err != nil {
		delete(b.byOwner[owner], name)
		b.release(port)
		return 0, err
	}
	return port, nil
}

// Sweep frees the ports of owners that have no live pod and have not asked since a moment.
func (b *Book) Sweep(since time.Time, live map[types.UID]bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := len(b.byOwner)
	for owner, named := range b.byOwner {
		if live[owner] || b.lastUsed[owner].After(since) {
			continue
		}
		for _, port := range named {
			b.release(port)
		}
		delete(b.byOwner, owner)
		delete(b.lastUsed, owner)
	}
	if len(b.byOwner) == before {
		return nil
	}
	return atomicfile.WriteJSON(b.path, b.byOwner)
}

func (b *Book) reserve() (int32, error) {
	offset := rand.Int32N(count)
	for i := range int32(count) {
		port := first + (offset+i)%count
		if _, taken := b.claims[port]; taken {
			continue
		}
		if b.claims[port] = claim(port); b.claims[port] != nil {
			if listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback, Port: int(port)}); err == nil {
				_ = listener.Close()
				return port, nil
			}
		}
		b.release(port)
	}
	return 0, fmt.Errorf("no port from %d to %d is free on this machine; remove jobs that you no longer need", first, first+count-1)
}

func (b *Book) release(port int32) {
	if held := b.claims[port]; held != nil {
		_ = held.Close()
	}
	delete(b.claims, port)
}

func claim(port int32) *net.UDPConn {
	held, err := net.ListenUDP("udp4", &net.UDPAddr{IP: loopback, Port: int(port)})
	if err != nil {
		return nil
	}
	return held
}
