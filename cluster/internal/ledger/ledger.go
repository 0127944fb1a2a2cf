// Package ledger holds the replicated state that is not the service's: time, sessions and the roster.
package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"mvee/cluster/internal/roster"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

const (
	formatVersion = 1
	maxSessions   = 16384
	// Replies are kept for clients that ask again. Beyond this many bytes, the oldest go.
	maxKeptReplyBytes = 64 << 20

	// A checkpoint is due after any one of these amounts, which bound what a recovery replays.
	checkpointBlocks   = 512
	checkpointBytes    = 16 << 20
	checkpointRequests = 100_000
)

// Ledger is part of every checkpoint.
type Ledger struct {
	Version  int
	Height   int64
	Time     int64 // agreed Unix milliseconds
	Roster   roster.Roster
	Sessions map[wire.Digest]*Session

	// What has been applied since the last checkpoint was due; zero in every checkpoint.
	blocks, bytes, requests int
}

// Session remembers its latest batch. It is kept until none of its batches can pass their deadline, so a replayed
// batch meets either the record or the deadline.
type Session struct {
	Sequence uint64
	Deadline int64
	Batch    wire.Digest
	Replies  [][]byte
	Dropped  bool // the replies are no longer kept
}

// New returns the ledger at height 0.
func New(config *site.Config) *Ledger {
	return &Ledger{Version: formatVersion, Roster: roster.New(config), Sessions: map[wire.Digest]*Session{}}
}

// Decode reads a ledger from a verified checkpoint.
func Decode(data []byte) (*Ledger, error) {
	ledger, err := wire.Decode[Ledger](data)
	if err == nil && ledger.Version != formatVersion {
		err = fmt.Errorf("the ledger has version %d, and this program reads version %d", ledger.Version, formatVersion)
	}
	return &ledger, err
}

// Admits says why a batch cannot take effect at the given time.
func (l *Ledger) Admits(batch *wire.Sealed, now int64) error {
	session := l.Sessions[batch.Origin]
	switch {
	case session != nil && batch.Sequence <= session.Sequence:
		return fmt.Errorf("the session is already at batch %d", session.Sequence)
	case batch.Deadline < now:
		return errors.New("the batch's deadline has passed; is the client's clock slow?")
	case batch.Deadline > now+2*wire.BatchLifetime.Milliseconds():
		return errors.New("the batch's deadline is too far ahead; is the client's clock fast?")
	case session == nil && len(l.Sessions) >= maxSessions:
		return errors.New("busy: too many sessions")
	}
	return nil
}

// Apply records a block. The replies are the service's, one list for each of block.Work, in order.
// It returns the change of voters, and whether a checkpoint is due.
func (l *Ledger) Apply(config *site.Config, block *Block, replies [][][]byte) (change roster.Change, due bool) {
	epoch := time.Duration(config.Epoch)
	l.Roster.Advance(block.Height, l.Time, block.Time, epoch)
	l.Height, l.Time = block.Height, block.Time
	for index, batch := range block.Work {
		l.record(batch, replies[index])
	}
	for _, batch := range block.Commands {
		slot, _ := config.ControllerSlot(batch.Sender)
		refusals := make([][]byte, len(batch.Requests))
		for index, request := range batch.Requests {
			command, err := wire.Decode[roster.Command](request)
			if err == nil {
				err = l.Roster.Apply(slot, command, l.Height, l.Time, epoch, &change)
			}
			if refusals[index] = []byte{}; err != nil {
				refusals[index] = []byte(err.Error())
			}
		}
		l.record(batch, refusals)
	}
	l.forget()

	l.blocks++
	// A replica that leaves will need a recent checkpoint to come back from.
	due = len(change.Expel) > 0 ||
		l.blocks >= checkpointBlocks || l.bytes >= checkpointBytes || l.requests >= checkpointRequests
	if due {
		l.blocks, l.bytes, l.requests = 0, 0, 0
	}
	return change, due
}

func (l *Ledger) record(batch *wire.Sealed, replies [][]byte) {
	deadline := batch.Deadline
	if earlier := l.Sessions[batch.Origin]; earlier != nil {
		deadline = max(deadline, earlier.Deadline)
	}
	l.Sessions[batch.Origin] = &Session{batch.Sequence, deadline, batch.Digest, replies, false}
	l.bytes += len(batch.Bytes)
	l.requests += len(replies)
}

func (l *Ledger) forget() {
	kept := 0
	for origin, session := range l.Sessions {
		if session.Deadline+wire.BatchLifetime.Milliseconds() < l.Time {
			delete(l.Sessions, origin)
		} else {
			kept += wire.TotalSize(session.Replies)
		}
	}
	if kept <= maxKeptReplyBytes {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Values(l.Sessions), func(a, b *Session) int {
		return cmp.Or(cmp.Compare(a.Deadline, b.Deadline), bytes.Compare(a.Batch[:], b.Batch[:]))
	})
	for _, session := range oldestFirst {
		if kept <= maxKeptReplyBytes {
			break
		}
		kept -= wire.TotalSize(session.Replies)
		session.Replies, session.Dropped = nil, true
	}
}
