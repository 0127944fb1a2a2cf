package faulttest

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/roster"
	"mvee/cluster/internal/wire"
)

// These name the slot whose replica misbehaves, in every generation.
const (
	liarVariable   = "TEST_LIAR"
	dodgerVariable = "TEST_DODGER"
)

// misbehaviours is indexed by the variable that names the slot.
var misbehaviours = map[string]func(*replica.Replica) wire.Replica{
	liarVariable: func(honest *replica.Replica) wire.Replica { return &liar{Replica: honest} },
	dodgerVariable: func(honest *replica.Replica) wire.Replica {
		hide(honest.Dir)
		return dodger{honest}
	},
}

func chooseFront(honest *replica.Replica) wire.Replica {
	for variable, misbehave := range misbehaviours {
		if os.Getenv(variable) == fmt.Sprint(honest.Slot) {
			return misbehave(honest)
		}
	}
	return honest
}

// liar votes honestly and answers every call falsely. It does not wait for the order, so its answers come first.
type liar struct {
	wire.Replica
	said sync.Map
}

func (l *liar) note(lie string) {
	if _, repeated := l.said.LoadOrStore(lie, true); !repeated {
		log.Print("lied about ", lie)
	}
}

func (l *liar) Order(ctx context.Context, sealed []byte) (wire.Outcome, error) {
	go l.Replica.Order(context.WithoutCancel(ctx), sealed)
	batch, err := wire.Unseal(sealed)
	if err != nil {
		return wire.Outcome{}, err
	}
	l.note("a write")
	if batch.Sequence%2 == 0 {
		return wire.Outcome{Batch: batch.Digest, Harmful: true}, nil
	}
	return wire.Outcome{Batch: batch.Digest, Replies: slices.Repeat([][]byte{[]byte(":666\r\n")}, len(batch.Requests))}, nil
}

func (l *liar) Read(_ context.Context, requests [][]byte) ([][]byte, error) {
	l.note("a read")
	return slices.Repeat([][]byte{[]byte("$-1\r\n")}, len(requests)), nil
}

// Sign gives a part of another message's signature.
func (l *liar) Sign(ctx context.Context, question wire.Question) (wire.Testimony, error) {
	question.Subject[0]++
	testimony, err := l.Replica.Sign(ctx, question)
	if err == nil {
		l.note("a signature")
	}
	return testimony, err
}

func (l *liar) Status(ctx context.Context, none struct{}) (wire.Status, error) {
	status, err := l.Replica.Status(ctx, none)
	if forged, decodeErr := wire.Decode[roster.Roster](status.Roster); decodeErr == nil {
		for slot := range forged.Members {
			forged.Members[slot].Standing = roster.Out
		}
		status.Roster = wire.Encode(forged)
	}
	return status, err
}

// Checkpoints offers an old state under a great height.
func (l *liar) Checkpoints(ctx context.Context, none struct{}) ([]wire.Head, error) {
	heads, err := l.Replica.Checkpoints(ctx, none)
	if len(heads) == 0 {
		return nil, err
	}
	l.note("a checkpoint")
	forged := heads[len(heads)-1]
	forged.Height += 1 << 30
	return []wire.Head{forged, forged, forged}, nil
}

func (l *liar) Chunk(ctx context.Context, digest wire.Digest) ([]byte, error) {
	data, err := l.Replica.Chunk(ctx, digest)
	l.note("a chunk")
	return spoil(data), err
}

func (l *liar) Blocks(ctx context.Context, wanted wire.BlockRange) (wire.BlockRun, error) {
	run, err := l.Replica.Blocks(ctx, wanted)
	for _, commit := range run.Commits {
		spoil(commit)
	}
	return run, err
}

func spoil(data []byte) []byte {
	if len(data) > 0 {
		data[len(data)-1]++
	}
	return data
}

// hide leaves a process outside the replica's session, and a folder that cannot be entered.
func hide(dir string) {
	stray := exec.Command("/bin/sleep", "300")
	stray.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if filepath.Base(dir) == "generation-1" && stray.Start() == nil {
		log.Print("hid process ", stray.Process.Pid)
		os.MkdirAll(filepath.Join(dir, "locked", "inner"), 0o700)
		os.Chmod(filepath.Join(dir, "locked"), 0)
	}
}

// dodger tells its controller that its turn is never due, and that the cluster is far ahead of all others.
type dodger struct{ wire.Replica }

func (d dodger) Status(ctx context.Context, none struct{}) (wire.Status, error) {
	status, err := d.Replica.Status(ctx, none)
	if forged, decodeErr := wire.Decode[roster.Roster](status.Roster); decodeErr == nil {
		forged.NextAt += 1 << 40
		status.Roster, status.Height = wire.Encode(forged), status.Height+1<<30
	}
	return status, err
}
