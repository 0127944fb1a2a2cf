// Package testbed is the network in which the firewall is tested and measured.
package testbed

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

//go:embed network.sh
var network string

// Side is a network namespace beside the firewall.
type Side struct {
	Name       string
	IPv4, IPv6 netip.Addr
}

var (
	Inside  = Side{"inside", netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("2001:db8:1::2")}
	Outside = Side{"outside", netip.MustParseAddr("198.51.100.2"), netip.MustParseAddr("2001:db8:2::2")}
)

// Build runs network.sh. The process must have user, network and mount namespaces of its own.
func Build() error {
	if said, err := exec.Command("sh", "-c", network).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the network: %w: %s", err, said)
	}
	return nil
}

// Command runs a program on this side.
func (s Side) Command(arguments ...string) *exec.Cmd {
	return exec.Command("ip", append([]string{"netns", "exec", s.Name}, arguments...)...)
}

// Open calls a function whose sockets are to be on that side.
func Open[Socket any](side Side, open func() (Socket, error)) (socket Socket, err error) {
	there, err := os.Open("/run/netns/" + side.Name)
	if err != nil {
		return socket, err
	}
	defer there.Close()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return socket, err
	}
	defer home.Close()
	if err := unix.Setns(int(there.Fd()), unix.CLONE_NEWNET); err != nil {
		return socket, err
	}
	socket, err = open()
	return socket, errors.Join(err, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
}

// Dial connects from this side, by "tcp" or "udp".
func (s Side) Dial(protocol string, address netip.Addr, port uint16, timeout time.Duration) (net.Conn, error) {
	return Open(s, func() (net.Conn, error) {
		return net.DialTimeout(protocol, netip.AddrPortFrom(address, port).String(), timeout)
	})
}

// Echo sends back what comes to a port by TCP or UDP, until the process ends.
func (s Side) Echo(port uint16) error {
	listener, err := Open(s, func() (net.Listener, error) { return net.Listen("tcp", fmt.Sprint(":", port)) })
	if err != nil {
		return err
	}
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go func() {
				defer connection.Close()
				plain := struct{ io.ReadWriter }{connection} // splicing would cost two more descriptors
				io.CopyBuffer(plain, plain, make([]byte, 4096))
			}()
		}
	}()
	socket, err := s.ListenUDP(port)
	if err != nil {
		return err
	}
	go func() {
		buffer := make([]byte, 1<<16)
		for size, from, err := socket.ReadFrom(buffer); err == nil; size, from, err = socket.ReadFrom(buffer) {
			socket.WriteTo(buffer[:size], from)
		}
	}()
	return nil
}

// ListenUDP takes a port on both of this side's addresses.
func (s Side) ListenUDP(port uint16) (*net.UDPConn, error) {
	return Open(s, func() (*net.UDPConn, error) { return net.ListenUDP("udp", &net.UDPAddr{Port: int(port)}) })
}

// RawSocket returns a descriptor.
func (s Side) RawSocket(family, protocol int) (int, error) {
	return Open(s, func() (int, error) { return unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC, protocol) })
}

// Exchange sends a message to an echo, and checks that it comes back in time.
func Exchange(connection net.Conn, message []byte, timeout time.Duration) error {
	connection.SetDeadline(time.Now().Add(timeout))
	if _, err := connection.Write(message); err != nil {
		return err
	}
	echo := make([]byte, len(message))
	if _, err := io.ReadFull(connection, echo); err != nil {
		return err
	}
	if string(echo) != string(message) {
		return fmt.Errorf("sent %.40q and got %.40q", message, echo)
	}
	return nil
}
