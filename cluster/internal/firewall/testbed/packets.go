package testbed

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// TCP's flags.
const (
	FIN = 0x01
	SYN = 0x02
	RST = 0x04
	ACK = 0x10
)

// IP makes a packet of the addresses' version. Here and below, checksums are left at 0.
func IP(from, to netip.Addr, protocol byte, payload []byte) []byte {
	header := []byte{0x60, 0, 0, 0, 0, 0, protocol, 64}
	binary.BigEndian.PutUint16(header[4:], uint16(len(payload)))
	if from.Is4() {
		header = []byte{0x45, 0, 0, 0, 0, 1, 0, 0, 64, protocol, 0, 0}
		binary.BigEndian.PutUint16(header[2:], uint16(20+len(payload)))
	}
	return append(append(append(header, from.AsSlice()...), to.AsSlice()...), payload...)
}

func ports(from, to uint16) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, from), to)
}

// TCP makes a segment with no data.
func TCP(from, to netip.AddrPort, flags byte, sequence, acknowledged uint32) []byte {
	header := binary.BigEndian.AppendUint32(ports(from.Port(), to.Port()), sequence)
	header = append(binary.BigEndian.AppendUint32(header, acknowledged), 5<<4, flags, 0xff, 0xff, 0, 0, 0, 0)
	return IP(from.Addr(), to.Addr(), unix.IPPROTO_TCP, header)
}

// UDP makes a datagram.
func UDP(from, to netip.AddrPort, data string) []byte {
	header := append(binary.BigEndian.AppendUint16(ports(from.Port(), to.Port()), uint16(8+len(data))), 0, 0)
	return IP(from.Addr(), to.Addr(), unix.IPPROTO_UDP, append(header, data...))
}

// ICMP makes a message of ICMP or ICMPv6.
func ICMP(from, to netip.Addr, kind, identifier byte, body []byte) []byte {
	protocol := byte(unix.IPPROTO_ICMPV6)
	if from.Is4() {
		protocol = unix.IPPROTO_ICMP
	}
	return IP(from, to, protocol, append([]byte{kind, 0, 0, 0, 0, identifier, 0, 0}, body...))
}

// Extend puts an extension header first in an IPv6 packet. The body follows the header's first two bytes.
func Extend(packet []byte, kind byte, body ...byte) []byte {
	header := make([]byte, (len(body)+2+7)/8*8)
	header[0], header[1] = packet[6], byte(len(header)/8-1)
	copy(header[2:], body)
	from, to := netip.AddrFrom16([16]byte(packet[8:])), netip.AddrFrom16([16]byte(packet[24:]))
	return IP(from, to, kind, append(header, packet[40:]...))
}
