package firewall

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"unsafe"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const (
	// How much of each packet the replicas see. Its headers must end within that.
	copiedBytes = 256
	// The kernel drops packets beyond this many.
	maxQueued     = 16384
	receiveBuffer = 16 << 20
	messageSize   = 1024
	// So many fit the send buffer that a socket gets by default.
	verdictsPerSend = 1024
)

// From linux/netfilter/nfnetlink_queue.h and linux/netfilter.h.
const (
	packetMessage, verdictMessage, configMessage = queueMessages, queueMessages + 1, queueMessages + 2

	queueMessages                                                   = unix.NFNL_SUBSYS_QUEUE << 8
	configCommand, configCopy, configLimit, configMask, configFlags = 1, 2, 3, 4, 5
	packetHeader, verdictHeader, packetStart, packetLength          = 1, 2, 10, 13
	bindCommand, copyPacket, keepSegmentsJoined                     = 1, 2, 4
	kernelDrop, kernelAccept                                        = 0, 1
	queueHeaderSize                                                 = 4
)

// KernelQueue is an NFQUEUE. While none is open, the kernel drops what would enter it. It moves many packets in one
// system call, where the libraries take three for each.
type KernelQueue struct {
	number     uint16
	connection *netlink.Conn
	socket     syscall.RawConn

	buffers  [maxQueryPackets][messageSize]byte
	vectors  [maxQueryPackets]unix.Iovec
	headers  [maxQueryPackets]unix.Mmsghdr
	verdicts []byte
}

// OpenQueue takes a queue of this network namespace.
func OpenQueue(number uint16) (*KernelQueue, error) {
	connection, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the kernel's netfilter: %w", err)
	}
	k := &KernelQueue{number: number, connection: connection}
	for index := range k.headers {
		k.vectors[index] = unix.Iovec{Base: &k.buffers[index][0], Len: messageSize}
		k.headers[index].Hdr = unix.Msghdr{Iov: &k.vectors[index], Iovlen: 1}
	}
	if err := k.bind(); err != nil {
		connection.Close()
		if errors.Is(err, unix.EPERM) {
			err = errors.New("another process has it, or this one lacks CAP_NET_ADMIN")
		}
		return nil, fmt.Errorf("cannot take queue %d: %w", number, err)
	}
	return k, nil
}

func (k *KernelQueue) bind() (err error) {
	word := func(value uint32) []byte { return binary.BigEndian.AppendUint32(nil, value) }
	settings, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: configCommand, Data: []byte{bindCommand, 0, 0, 0}},
		{Type: configCopy, Data: append(word(copiedBytes), copyPacket)},
		{Type: configLimit, Data: word(maxQueued)},
		{Type: configMask, Data: word(keepSegmentsJoined)},
		{Type: configFlags, Data: word(keepSegmentsJoined)},
	})
	if err != nil {
		return err
	}
	if k.socket, err = k.connection.SyscallConn(); err != nil {
		return err
	}
	if err := cmp.Or(k.connection.SetOption(netlink.NoENOBUFS, true), k.connection.SetReadBuffer(receiveBuffer)); err != nil {
		return err
	}
	// Not Execute: on a busy link a packet comes before the acknowledgement, which that would take for an error.
	header := netlink.Header{Type: configMessage, Flags: netlink.Request | netlink.Acknowledge}
	_, err = k.connection.Send(netlink.Message{Header: header, Data: append(word(uint32(k.number)), settings...)})
	for err == nil {
		var messages []netlink.Message
		if messages, err = k.connection.Receive(); err == nil && len(messages) > 0 && messages[0].Header.Type == netlink.Error {
			break
		}
		for _, message := range messages {
			if packet, found := parsePacket(message.Data); found {
				err = cmp.Or(err, k.Decide([]Decision{{ID: packet.ID}}))
			}
		}
	}
	return err
}

// Close ends a Receive. The kernel drops the packets that wait.
func (k *KernelQueue) Close() error { return k.connection.Close() }

func (k *KernelQueue) Receive(packets []Packet) ([]Packet, error) {
	var count uintptr
	var failure syscall.Errno
	err := k.socket.Read(func(socket uintptr) bool {
		count, _, failure = unix.RawSyscall6(unix.SYS_RECVMMSG, socket, uintptr(unsafe.Pointer(&k.headers)), maxQueryPackets,
			unix.MSG_DONTWAIT, 0, 0)
		return failure != unix.EAGAIN
	})
	if err == nil && failure != 0 {
		err = failure
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read queue %d: %w", k.number, err)
	}
	for index, header := range k.headers[:count] {
		// The other messages complain of verdicts on packets that have gone with their interface.
		message := k.buffers[index][:header.Len]
		if len(message) > unix.NLMSG_HDRLEN && binary.NativeEndian.Uint16(message[4:]) == packetMessage {
			if packet, found := parsePacket(message[unix.NLMSG_HDRLEN:]); found {
				packets = append(packets, packet)
			}
		}
	}
	return packets, nil
}

func parsePacket(body []byte) (packet Packet, found bool) {
	for rest := body[min(queueHeaderSize, len(body)):]; len(rest) >= unix.NLA_HDRLEN; {
		size := int(binary.NativeEndian.Uint16(rest))
		if size < unix.NLA_HDRLEN || size > len(rest) {
			break
		}
		switch kind, value := binary.NativeEndian.Uint16(rest[2:]), rest[unix.NLA_HDRLEN:size]; {
		case kind == packetStart:
			packet.Start = bytes.Clone(value)
		case kind == packetHeader && len(value) >= 4:
			packet.ID, found = binary.BigEndian.Uint32(value), true
		case kind == packetLength && len(value) >= 4:
			packet.Length = binary.BigEndian.Uint32(value)
		}
		rest = rest[min((size+3)&^3, len(rest)):]
	}
	// The kernel gives the length only of a packet that it has cut.
	packet.Length = max(packet.Length, uint32(len(packet.Start)))
	return packet, found
}

func (k *KernelQueue) Decide(decisions []Decision) (err error) {
	for part := range slices.Chunk(decisions, verdictsPerSend) {
		k.verdicts = k.verdicts[:0]
		for _, decision := range part {
			k.verdicts = k.appendVerdict(k.verdicts, decision)
		}
		closed := k.socket.Write(func(socket uintptr) bool {
			_, err = unix.Write(int(socket), k.verdicts)
			return err != unix.EAGAIN
		})
		if err = cmp.Or(closed, err); err != nil {
			return fmt.Errorf("cannot answer queue %d: %w", k.number, err)
		}
	}
	return nil
}

func (k *KernelQueue) appendVerdict(data []byte, decision Decision) []byte {
	const attributeSize = unix.NLA_HDRLEN + 8
	host, network, fate := binary.NativeEndian, binary.BigEndian, uint32(kernelDrop)
	if decision.Pass {
		fate = kernelAccept
	}
	data = host.AppendUint32(data, unix.NLMSG_HDRLEN+queueHeaderSize+attributeSize)
	data = host.AppendUint16(host.AppendUint16(data, verdictMessage), unix.NLM_F_REQUEST)
	data = host.AppendUint64(data, 0) // the sequence number and the sender
	data = network.AppendUint32(data, uint32(k.number))
	data = host.AppendUint16(host.AppendUint16(data, attributeSize), verdictHeader)
	return network.AppendUint32(network.AppendUint32(data, fate), decision.ID)
}
