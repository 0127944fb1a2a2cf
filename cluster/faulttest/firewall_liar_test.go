package faulttest

import (
	"bytes"
	"context"
	"encoding/binary"

	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/wire"
)

// These name the slot whose replica gives every packet one verdict.
const (
	passerVariable  = "TEST_PASSES_EVERYTHING"
	dropperVariable = "TEST_DROPS_EVERYTHING"
)

func init() {
	for variable, action := range map[string]byte{dropperVariable: 0, passerVariable: 1} {
		misbehaviours[variable] = func(honest *replica.Replica) wire.Replica {
			return &packetLiar{Replica: honest, action: action}
		}
	}
}

// packetLiar asks no service and waits for no order, so its answers come first.
type packetLiar struct {
	wire.Replica
	action byte
	lies   liar
}

func (l *packetLiar) Query(_ context.Context, requests [][]byte) ([][]byte, error) {
	const headerAndMark, lengths = 2 + 24, 8
	var verdicts []byte
	for rest := requests[0][headerAndMark:]; len(rest) > 0; rest = rest[lengths+binary.LittleEndian.Uint32(rest[4:]):] {
		verdicts = append(verdicts, l.action, 0, 0, 0, 0, 0, 0, 0)
	}
	l.lies.note("a packet")
	return [][]byte{verdicts}, nil
}

func (l *packetLiar) Order(ctx context.Context, sealed []byte) (wire.Outcome, error) {
	const orderPacket = "\x01\x03"
	batch, err := wire.Unseal(sealed)
	if err != nil || len(batch.Requests) == 0 || !bytes.HasPrefix(batch.Requests[0], []byte(orderPacket)) {
		return l.Replica.Order(ctx, sealed)
	}
	go l.Replica.Order(context.WithoutCancel(ctx), sealed)
	outcome := wire.Outcome{Batch: batch.Digest}
	for range batch.Requests {
		outcome.Replies = append(outcome.Replies, []byte{l.action})
	}
	l.lies.note("a connection")
	return outcome, nil
}
