package ledger

import (
	"errors"
	"slices"
	"time"

	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/roster"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/wire"
)

// Command is a request that is not for the service. With none of its pointers set, it is for the roster.
type Command struct {
	roster.Command
	Members *membership.Command `cbor:",omitempty"`
	// From a replica, under its voting key.
	Keys   *threshold.Command `cbor:",omitempty"`
	Strike *wire.Digest       `cbor:",omitempty"` // a batch that stops the service under its coin
}

// seatOf returns the slot of the controller that has this key, or -1.
func (l *Ledger) seatOf(config *site.Config, key wire.Key) int {
	if l.Members == nil {
		slot, _ := config.ControllerSlot(key)
		return slot
	}
	return slices.IndexFunc(l.Members.Current.Header.Seats, func(seat wire.Place) bool { return seat.Key == key })
}

func (l *Ledger) voterOf(key wire.Key) int {
	return slices.IndexFunc(l.Roster.Members, func(m roster.Member) bool { return m.Key == key && m.Standing == roster.Voting })
}

// Urgent tells whether the key's commands keep the group itself going, so that no flood may hold them up.
func (l *Ledger) Urgent(config *site.Config, key wire.Key) bool {
	return l.seatOf(config, key) >= 0 || l.voterOf(key) >= 0 || config.IsAdmin(key)
}

// Commands tells whether the key's batches hold commands.
func (l *Ledger) Commands(config *site.Config, key wire.Key) bool {
	return l.Urgent(config, key) || l.Members != nil && l.Members.Current.WithKey(key) != nil
}

func (l *Ledger) command(config *site.Config, sender wire.Key, request []byte, change *roster.Change) error {
	command, err := wire.Decode[Command](request)
	seat, voter := l.seatOf(config, sender), l.voterOf(sender)
	switch {
	case err != nil:
		return errors.New("the command is malformed") // replicated, so not in a library's words
	case command.Members != nil && l.Members == nil:
		return errors.New("the group has no key yet")
	case command.Members != nil:
		return l.Members.Apply(config, sender, *command.Members, l.Time)
	case command.Keys != nil && voter >= 0:
		if l.Keys == nil {
			l.Version, l.Keys = keyedVersion, new(threshold.State)
		}
		return l.Keys.Apply(voter, *command.Keys, l.Roster.VotingKeys(), l.Time)
	case command.Strike != nil && voter >= 0:
		return l.strike(config, voter, *command.Strike)
	case command.Keys == nil && command.Strike == nil && seat >= 0:
		return l.Roster.Apply(seat, command.Command, l.Height, l.Time, time.Duration(config.Epoch), change)
	}
	return errors.New("the sender may not give this command")
}

// Epoch is that of the members, or 0 before the group has a key.
func (l *Ledger) Epoch() uint64 {
	if l.Members == nil {
		return 0
	}
	return l.Members.Current.Header.Epoch
}

// noteVoters holds back the next refresh until the key has been reshared after the last.
func (l *Ledger) noteVoters() {
	l.Roster.Resharing = l.Keys != nil && l.Keys.Due(l.Roster.VotingKeys())
}

func (l *Ledger) advanceGroup(config *site.Config, block *Block, change *roster.Change) {
	if l.Keys == nil {
		return
	}
	l.Keys.Advance(l.Time)
	l.noteVoters()
	if l.Members == nil && l.Keys.Key() != nil {
		l.Members = membership.New(config)
	}
	if l.Members != nil {
		l.Members.Advance(config, seats{l, change}, l.Time, block.Seed)
	}
}

// seats is the roster as the membership service sees it.
type seats struct {
	*Ledger
	change *roster.Change
}

func (s seats) Vacate(slot int) { s.Roster.Vacate(slot, s.Height, s.change) }
func (s seats) Fill(slot int)   { s.Roster.Members[slot].Moving = false }

func (s seats) Vacant(slot int) bool {
	return s.Roster.Members[slot].Moving && s.Roster.Members[slot].Standing == roster.Out
}
