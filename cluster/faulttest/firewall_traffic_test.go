package faulttest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"mvee/cluster/internal/firewall/testbed"
)

// receive returns the next datagram, or nothing.
func receive(socket *net.UDPConn, timeout time.Duration) string {
	socket.SetDeadline(time.Now().Add(timeout))
	buffer := make([]byte, 100)
	size, _ := socket.Read(buffer)
	return string(buffer[:max(size, 0)])
}

func blocksBothWays(c *cluster) {
	for _, ends := range [][2]netip.Addr{{inside.IPv4, outside.IPv4}, {inside.IPv6, outside.IPv6}} {
		near, far := ends[0], ends[1]
		if reaches(outside, "tcp", near, openPort) || reaches(inside, "tcp", far, closedPort) ||
			reaches(inside, "udp", far, closedPort) {
			c.t.Error("a forbidden connection was made with ", far)
		}
		if outside.Command("ping", "-c1", "-W0.5", near.String()).Run() == nil {
			c.t.Error("a ping came in to ", near)
		}
		must(c.t, inside.Command("ping", "-c1", "-w30", far.String()).Run())
	}
}

func keepsABurstInOrder(c *cluster) {
	const count = 150
	sink, err := outside.ListenUDP(1000)
	must(c.t, err)
	defer sink.Close()
	source, err := inside.Dial("udp", outside.IPv4, 1000, patience)
	must(c.t, err)
	defer source.Close()
	// The burst outlasts the ordering of its first packet.
	for index := range count {
		fmt.Fprint(source, index)
		time.Sleep(time.Millisecond)
	}
	for index := range count {
		if got := receive(sink, patience); got != fmt.Sprint(index) {
			c.t.Fatalf("datagram %d was %q", index, got)
		}
	}
}

func (c *cluster) rawSocket(side testbed.Side, family, protocol int) int {
	socket, err := side.RawSocket(family, protocol)
	must(c.t, err)
	c.t.Cleanup(func() { unix.Close(socket) })
	return socket
}

// dropsAForgedSource tests the lines for nftables: the rules would pass this source.
func dropsAForgedSource(c *cluster) {
	victim, err := inside.ListenUDP(1000)
	must(c.t, err)
	defer victim.Close()
	forged := testbed.UDP(netip.AddrPortFrom(inside.IPv4.Next(), 999), netip.AddrPortFrom(inside.IPv4, 1000), "forged")
	sender := c.rawSocket(outside, unix.AF_INET, unix.IPPROTO_RAW)
	must(c.t, unix.Sendto(sender, forged, 0, &unix.SockaddrInet4{Addr: inside.IPv4.As4()}))
	if receive(victim, silence) != "" {
		c.t.Error("a packet came in from outside with an inside source")
	}
}

// dropsBadPackets watches a raw socket, which sees what the receiver's own checks would discard.
func dropsBadPackets(c *cluster) {
	sender, watcher := c.rawSocket(inside, unix.AF_INET6, unix.IPPROTO_RAW), c.rawSocket(outside, unix.AF_INET6, unix.IPPROTO_TCP)
	send := func(packet []byte) {
		must(c.t, unix.Sendto(sender, packet, 0, &unix.SockaddrInet6{Addr: outside.IPv6.As16()}))
	}
	segment := func(flags byte, sequence uint32) []byte {
		return testbed.TCP(netip.AddrPortFrom(inside.IPv6, 999), netip.AddrPortFrom(outside.IPv6, 1000), flags, sequence, 0)
	}
	const marker = 777
	send(segment(testbed.SYN|testbed.FIN, 1))
	send(segment(testbed.ACK, 2))
	send(testbed.Extend(segment(testbed.SYN, 3), unix.IPPROTO_DSTOPTS, bytes.Repeat([]byte{0x1e, 98}, 150)...))
	send(testbed.Extend(segment(testbed.SYN, marker), unix.IPPROTO_DSTOPTS, 1, 4))

	must(c.t, unix.SetsockoptTimeval(watcher, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: int64(patience.Seconds())}))
	for header := make([]byte, 100); ; {
		_, err := unix.Read(watcher, header)
		if err == unix.EINTR || err == nil && binary.BigEndian.Uint16(header) != 999 {
			continue
		}
		if sequence := binary.BigEndian.Uint32(header[4:]); err != nil || sequence != marker {
			c.t.Errorf("packet %d came first: %v", sequence, err)
		}
		return
	}
}

func carriesFragments(c *cluster) {
	for _, address := range []netip.Addr{outside.IPv4, outside.IPv6} {
		connection, err := inside.Dial("udp", address, openPort, patience)
		must(c.t, err)
		must(c.t, testbed.Exchange(connection, []byte(strings.Repeat("large", 2000)), patience))
		connection.Close()
	}
}

// letsThePathMTUBeFound puts a narrow link behind the outside, so that its errors have to cross the firewall.
func letsThePathMTUBeFound(c *cluster) {
	beyond := testbed.Side{Name: "beyond", IPv4: netip.MustParseAddr("203.0.113.2"), IPv6: netip.MustParseAddr("2001:db8:3::2")}
	shell(c.t, `ip netns add beyond
		ip route add 203.0.113.0/24 via %s; ip route add 2001:db8:3::/64 via %s
		ip netns exec outside sh -ec '
			echo 1 >/proc/sys/net/ipv4/ip_forward; echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
			ip link add narrow up type veth peer name eth netns beyond
			ip address add 203.0.113.1/24 dev narrow; ip address add 2001:db8:3::1/64 dev narrow nodad
			ip route add 203.0.113.2 dev narrow mtu lock 1300; ip route add 2001:db8:3::2 dev narrow mtu lock 1300'
		ip netns exec beyond sh -ec 'ip link set eth up
			ip address add 203.0.113.2/24 dev eth; ip route add default via 203.0.113.1
			ip address add 2001:db8:3::2/64 dev eth nodad; ip route add default via 2001:db8:3::1'`, outside.IPv4, outside.IPv6)
	must(c.t, beyond.Echo(openPort))
	for _, address := range []netip.Addr{beyond.IPv4, beyond.IPv6} {
		connection, err := inside.Dial("tcp", address, openPort, patience)
		must(c.t, err)
		must(c.t, testbed.Exchange(connection, make([]byte, 20_000), patience))
		connection.Close()
		route, _ := inside.Command("ip", "route", "get", address.String()).Output()
		if !bytes.Contains(route, []byte("mtu 1300")) {
			c.t.Errorf("the sender has not learnt the MTU: %s", route)
		}
	}
}
