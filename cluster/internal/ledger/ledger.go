// Package ledger holds the replicated state that is not the service's: time, sessions, the roster, the
// group's key and the members.
package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/roster"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/wire"
)

const (
	// A ledger keeps version 1, and that version's bytes and rules, until the first command about the group's key.
	// So a log from before there were keys leads to the Merkle roots that it names.
	firstVersion = 1
	keyedVersion = 2

	maxSessions = 16384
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
	Keys     *threshold.State  `cbor:",omitempty"`
	Members  *membership.State `cbor:",omitempty"`
	Draws    []Draw            `cbor:",omitempty"`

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
	return &Ledger{Version: firstVersion, Roster: roster.New(config), Sessions: map[wire.Digest]*Session{}}
}

// Decode reads a ledger from a verified checkpoint.
func Decode(data []byte) (*Ledger, error) {
	ledger, err := wire.Decode[Ledger](data)
	if err == nil && ledger.Version != firstVersion && ledger.Version != keyedVersion {
		err = fmt.Errorf("the ledger has version %d, and this program reads up to version %d", ledger.Version, keyedVersion)
	}
	return &ledger, err
}

// ErrLater means that a batch must wait for a coin, its own or an earlier one.
var ErrLater = errors.New("the batch waits for a coin")

// Admits says why the next block cannot hold a batch at the given time.
func (l *Ledger) Admits(config *site.Config, batch *wire.Sealed, now int64) error {
	session := l.Sessions[batch.Origin]
	switch {
	case session != nil && batch.Sequence <= session.Sequence:
		return fmt.Errorf("the session is already at batch %d", session.Sequence)
	case batch.Deadline < now:
		return errors.New("the batch's deadline has passed; is the client's clock slow?")
	case batch.Deadline > now+2*wire.BatchLifetime.Milliseconds():
		return errors.New("the batch's deadline is too far ahead; is the client's clock fast?")
	case session == nil && len(l.Sessions) >= l.sessionLimit(config, batch.Sender):
		return errors.New("busy: too many sessions")
	case (batch.Session != [16]byte{} || len(batch.Requests) > 1) && l.voterOf(batch.Sender) >= 0:
		// A replica may be faulty, and this bounds what it can make the others keep and compute.
		return errors.New("a replica has one session, and sends one command at a time")
	case l.Defers(config, batch):
		return ErrLater
	}
	return nil
}

// sessionLimit keeps many servers from crowding out the clients.
func (l *Ledger) sessionLimit(config *site.Config, sender wire.Key) int {
	if l.Commands(config, sender) && !l.Urgent(config, sender) {
		return maxSessions / 2
	}
	return maxSessions
}

// Apply records a block. The replies are the service's, one list for each of block.Work, in order.
// It returns the change of voters, and whether a checkpoint is due.
func (l *Ledger) Apply(config *site.Config, block *Block, replies [][][]byte) (change roster.Change, due bool) {
	l.Roster.Advance(block.Height, l.Time, block.Time, time.Duration(config.Epoch))
	l.noteVoters()
	l.Height, l.Time = block.Height, block.Time
	for index, batch := range block.Work {
		l.record(batch, replies[index])
	}
	l.advanceDraws(block)
	for _, batch := range block.Commands {
		refusals := make([][]byte, len(batch.Requests))
		for index, request := range batch.Requests {
			refusals[index] = []byte{}
			if err := l.command(config, batch.Sender, request, &change); err != nil {
				refusals[index] = []byte(err.Error())
			}
		}
		l.record(batch, refusals)
	}
	l.advanceGroup(config, block, &change)
	l.dropSpentDraws()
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
