// Package firewall is the firewall's trusted forwarder. It reads no packet and remembers no verdict: it shows each
// packet to the replicas, and tells the kernel what they agree on.
package firewall

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"mvee/cluster/client"
)

// These match services/firewall/requests.c.
const (
	version         = 1
	maxQueryPackets = 1024
	verdictSize     = 8
)

const (
	loadRules = iota + 1
	makeMark
	orderPacket
	queryPackets
)

type action byte

const (
	drop action = iota
	pass
	passThenOrder
	orderFirst
)

var errNotAFirewall = errors.New("the cluster's service does not answer as version 1 of the firewall does")

// Orderer is the part of client.Client that changes the firewall's state.
type Orderer interface {
	Execute(context.Context, ...[]byte) ([]client.Result, error)
}

// Querier is client.Querier.
type Querier interface {
	Query(context.Context, []byte) ([]byte, error)
}

// verdict is an action, a byte that tells events apart, and a flow.
type verdict [verdictSize]byte

// flow names one direction of a connection.
type flow [verdictSize - 2]byte

func (v verdict) action() action { return action(v[0]) }
func (v verdict) flow() flow     { return flow(v[2:]) }

// mark names a point in the order.
type mark [24]byte

// Counts says what the firewall holds. Its connections are counted by their phase.
type Counts struct {
	Rules                                           uint32
	Opening, Established, HalfClosed, Closed, Reset uint32
	Exchanges, Streams                              uint32
}

type markReply struct {
	Mark mark
	Counts
}

func markRequest() []byte { return []byte{version, makeMark} }

func rulesRequest(compiled []byte) []byte { return append([]byte{version, loadRules}, compiled...) }

func packetRequest(packet Packet) []byte { return packet.appendTo([]byte{version, orderPacket}) }

func queryRequest(since mark, packets []Packet) []byte {
	request := append(make([]byte, 0, 2+len(since)+len(packets)*(8+copiedBytes)), version, queryPackets)
	request = append(request, since[:]...)
	for _, packet := range packets {
		request = packet.appendTo(request)
	}
	return request
}

func (p Packet) appendTo(request []byte) []byte {
	request = binary.LittleEndian.AppendUint32(request, p.Length)
	request = binary.LittleEndian.AppendUint32(request, uint32(len(p.Start)))
	return append(request, p.Start...)
}

func decode[Reply any](result client.Result) (reply Reply, err error) {
	if result.Err != nil {
		return reply, result.Err
	}
	if len(result.Reply) != binary.Size(reply) {
		return reply, errNotAFirewall
	}
	_, err = binary.Decode(result.Reply, binary.LittleEndian, &reply)
	return reply, err
}

func execute[Reply any](ctx context.Context, cluster Orderer, request []byte) (reply Reply, err error) {
	results, err := cluster.Execute(ctx, request)
	if err != nil {
		return reply, err
	}
	return decode[Reply](results[0])
}

// Load replaces all rules at once with compiled ones.
func Load(ctx context.Context, cluster Orderer, compiled []byte) error {
	if _, err := execute[uint32](ctx, cluster, rulesRequest(compiled)); err != nil {
		return fmt.Errorf("cannot load the rules: %w", err)
	}
	return nil
}

// Count asks what the firewall holds.
func Count(ctx context.Context, cluster Orderer) (Counts, error) {
	reply, err := execute[markReply](ctx, cluster, markRequest())
	return reply.Counts, err
}
