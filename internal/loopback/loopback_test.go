package loopback

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
)

func listenSix(t *testing.T) net.Listener {
	six, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	t.Cleanup(func() { _ = six.Close() })
	return six
}

func TestBothSidesLeadToOneListener(t *testing.T) {
	listenSix(t)
	listener, err := Listen(0)
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{"127.0.0.1", "::1"} {
		address := net.JoinHostPort(host, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
		out, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		in, err := listener.Accept()
		if err != nil || in.LocalAddr().String() != address {
			t.Fatalf("%s gave %v, %v", address, in, err)
		}
		_, _ = in.Close(), out.Close()
	}
	_ = listener.Close()
	if _, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after closing: %v", err)
	}
}

func TestAPortWhoseOtherSideIsHeldIsTaken(t *testing.T) {
	if _, err := Listen(listenSix(t).Addr().(*net.TCPAddr).Port); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("got %v", err)
	}
}
