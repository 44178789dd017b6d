// Package loopback listens on one port of both 127.0.0.1 and ::1. Browsers try ::1 first for
// names under localhost, so whoever held that side would be sent their requests.
package loopback

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
)

// tries bounds the search for a port that is free on both sides.
const tries = 20

// Listen takes a port, or any that is free if it is 0. One whose ::1 side is in use counts as taken.
// The listener's address is that of 127.0.0.1.
func Listen(port int) (net.Listener, error) {
	for try := 1; ; try++ {
		four, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", port))
		if err != nil {
			return nil, err
		}
		six, err := net.Listen("tcp6", fmt.Sprintf("[::1]:%d", four.Addr().(*net.TCPAddr).Port))
		switch {
		case err == nil:
			return join(four, six), nil
		case !errors.Is(err, syscall.EADDRINUSE): // this machine has no IPv6 loopback
			return four, nil
		}
		if _ = four.Close(); port != 0 || try == tries {
			return nil, err
		}
	}
}

type arrival struct {
	conn net.Conn
	err  error
}

type pair struct {
	four, six net.Listener
	arrivals  chan arrival
	closed    chan struct{}
	closing   sync.Once
}

func join(four, six net.Listener) *pair {
	p := &pair{four: four, six: six, arrivals: make(chan arrival), closed: make(chan struct{})}
	go p.feed(four)
	go p.feed(six)
	return p
}

func (p *pair) feed(side net.Listener) {
	for {
		conn, err := side.Accept()
		select {
		case p.arrivals <- arrival{conn, err}:
		case <-p.closed:
			if err == nil {
				_ = conn.Close()
			}
			return
		}
	}
}

func (p *pair) Accept() (net.Conn, error) {
	select {
	case next := <-p.arrivals:
		return next.conn, next.err
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pair) Close() error {
	p.closing.Do(func() { close(p.closed) })
	return errors.Join(p.four.Close(), p.six.Close())
}

func (p *pair) Addr() net.Addr { return p.four.Addr() }
