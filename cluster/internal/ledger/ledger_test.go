package ledger

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

var (
	start         = time.UnixMilli(1_000_000)
	clientKey     = wire.Secret{Seed: wire.Digest{1}}.LinkKey()
	controllerKey = wire.Secret{Seed: wire.Digest{2}}.LinkKey()
	config        = &site.Config{Hosts: append(make([]site.Host, 5), site.Host{ControllerKey: wire.KeyOf(controllerKey)})}
)

func batch(session byte, sequence uint64, sent time.Time) []byte {
	return wire.Seal(config.ID, clientKey, wire.Batch{Session: [16]byte{session}, Sequence: sequence,
		Deadline: sent.Add(wire.BatchLifetime).UnixMilli(), Requests: [][]byte{{1}}}).Bytes
}

func apply(ledger *Ledger, now time.Time, reply []byte, batches ...[]byte) error {
	block, err := ledger.Parse(config, wire.Digest{}, start, append([][]byte{Stamp(now)}, batches...))
	if err == nil {
		ledger.Apply(config, block, slices.Repeat([][][]byte{{reply}}, len(block.Work)))
	}
	return err
}

func TestABatchNeverTakesEffectTwice(t *testing.T) {
	ledger, once := New(config), batch(1, 1, start)
	if err := apply(ledger, start, nil, once, once); err == nil {
		t.Error("one block held it twice")
	}
	if err := apply(ledger, start, nil, once); err != nil {
		t.Fatal(err)
	}
	for now := start; now.Before(start.Add(3 * wire.BatchLifetime)); now = now.Add(time.Second) {
		apply(ledger, now, nil)
		ledger, _ = Decode(wire.Encode(ledger))
		// A faulty proposer may stamp any time in the past.
		if apply(ledger, now, nil, once) == nil || apply(ledger, start, nil, once) == nil {
			t.Fatal("it was accepted again after ", now.Sub(start))
		}
	}
	if len(ledger.Sessions) > 0 {
		t.Error("the session is kept for ever")
	}
}

func TestAFastClockIsNamed(t *testing.T) {
	err := apply(New(config), start, nil, batch(1, 1, start.Add(time.Hour)))
	if err == nil || !strings.Contains(err.Error(), "clock") {
		t.Error(err)
	}
}

func TestTheOldestRepliesGoFirst(t *testing.T) {
	ledger, reply := New(config), make([]byte, maxKeptReplyBytes/4)
	for session := range 6 {
		now := start.Add(time.Duration(session) * time.Second)
		apply(ledger, now, reply, batch(byte(session), 1, now))
	}
	for _, session := range ledger.Sessions {
		if old := session.Deadline < start.Add(wire.BatchLifetime+2*time.Second).UnixMilli(); session.Dropped != old {
			t.Errorf("deadline %d: dropped is %v", session.Deadline, session.Dropped)
		}
	}
	if len(ledger.Sessions) != 6 {
		t.Error("a session was forgotten with its replies")
	}
}

// A block that parses must apply, and in the same way after a checkpoint.
func FuzzBlock(f *testing.F) {
	command := wire.Seal(config.ID, controllerKey, wire.Batch{Deadline: start.UnixMilli(),
		Requests: [][]byte{wire.Encode(map[string]any{"Generation": 1, "Join": wire.Key{1}})}})
	f.Add(Stamp(start), batch(1, 1, start), command.Bytes)
	f.Fuzz(func(t *testing.T, stamp, first, second []byte) {
		ledger := New(config)
		restored, _ := Decode(wire.Encode(ledger))
		block, err := ledger.Parse(config, wire.Digest{}, start, [][]byte{stamp, first, second})
		if err != nil {
			return
		}
		ledger.Apply(config, block, make([][][]byte, len(block.Work)))
		restored.Apply(config, block, make([][][]byte, len(block.Work)))
		if ledger.Time < start.UnixMilli() || !bytes.Equal(wire.Encode(ledger), wire.Encode(restored)) {
			t.Errorf("%+v and %+v", ledger, restored)
		}
	})
}
