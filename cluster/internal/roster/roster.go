// Package roster is the replicated record of who votes, and of whose turn it is to be refreshed.
// Every replica applies the same commands to it, so it reads no clock of its own.
package roster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

const (
	// The engine applies a change of voters two blocks after the one that holds it.
	voterDelay = 2
	// A host that has not claimed its turn after this long is passed over.
	patience = 10 * time.Second
	// After two blocks so far apart, the cluster counts as having been stopped.
	stoppage = 5 * time.Second
	// A scheduled turn gets this head start after an early one, so that endless crashes cannot starve it.
	headStart = 2 * time.Second
)

// Standing is a member's place in the cycle of a refresh.
type Standing uint8

const (
	Voting  Standing = iota
	Leaving          // its turn is granted, but its votes may still be needed
	Out              // a block has been committed without it, so it may be wiped
	Joining          // admitted with new keys, and not yet voting
)

// Member is the replica in one slot.
type Member struct {
	Generation uint64
	Key        wire.Key
	Standing   Standing
	Until      int64 // the height at which Leaving or Joining ends
	Moving     bool  `cbor:",omitempty"` // the slot is on its way to another host
}

// Roster changes only through Advance and Apply. Its times are agreed Unix milliseconds.
type Roster struct {
	Members    []Member
	Epoch      uint64 // how many scheduled turns have been granted
	Next       int    // the slot whose scheduled turn comes next
	NextAt     int64
	LastEarly  bool // whether the latest turn was brought forward
	LastReturn int64
	Resharing  bool `cbor:",omitempty"` // the group's key has yet to be shared among the present voters
}

// Command is a controller's request about its own slot: to leave, or with a key to join.
type Command struct {
	Generation uint64
	Early      bool
	Join       *wire.Key
}

// Change is what the engine must do to its set of voters.
type Change struct{ Admit, Expel []wire.Key }

// New returns the roster of a cluster that has not run yet.
func New(config *site.Config) Roster {
	var roster Roster
	for _, host := range config.Hosts {
		roster.Members = append(roster.Members, Member{Generation: host.First.Generation, Key: host.First.Voting})
	}
	return roster
}

// Advance starts a block. The previous time is zero at the first one.
func (r *Roster) Advance(height, previous, now int64, epoch time.Duration) {
	switch {
	case previous == 0:
		r.NextAt = now + epoch.Milliseconds()
	case now-previous > stoppage.Milliseconds():
		// Without this, every host would seem to have been passed over.
		r.NextAt = max(r.NextAt, now+min(epoch, stoppage).Milliseconds())
	}
	for slot := range r.Members {
		switch member := &r.Members[slot]; {
		case member.Standing == Leaving && height >= member.Until:
			member.Standing = Out
		case member.Standing == Joining && height >= member.Until:
			member.Standing = Voting
			r.LastReturn, r.NextAt = now, max(r.NextAt, now)
		}
	}
}

// Changing tells whether a change waits for more blocks.
func (r *Roster) Changing() bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return m.Standing == Leaving || m.Standing == Joining })
}

// MayLeave says why a slot cannot have its turn now.
func (r *Roster) MayLeave(slot int, early bool, now int64) error {
	if err := r.whole(); err != nil {
		return err
	}
	switch {
	case r.due(slot, now):
		return nil
	case !early:
		return errors.New("its turn has not come")
	case r.LastEarly && now >= r.NextAt && now < r.LastReturn+headStart.Milliseconds():
		return fmt.Errorf("the scheduled turn of replica %d goes first", r.Next)
	}
	return nil
}

func (r *Roster) whole() error {
	if away := slices.IndexFunc(r.Members, func(m Member) bool { return m.Standing != Voting }); away >= 0 {
		return fmt.Errorf("replica %d is being refreshed", away)
	}
	if r.Resharing {
		return errors.New("the group's key is being reshared")
	}
	return nil
}

func (r *Roster) due(slot int, now int64) bool {
	ahead := (slot - r.Next + len(r.Members)) % len(r.Members)
	return now >= r.NextAt+int64(ahead)*patience.Milliseconds()
}

// Apply carries out a slot's command and adds its effect to the change, or says why it is refused.
func (r *Roster) Apply(slot int, command Command, height, now int64, epoch time.Duration, change *Change) error {
	if command.Join != nil {
		return r.join(slot, command, height, change)
	}
	member := &r.Members[slot]
	if command.Generation != member.Generation {
		return fmt.Errorf("generation %d is not the member, %d is", command.Generation, member.Generation)
	}
	if err := r.MayLeave(slot, command.Early, now); err != nil {
		return err
	}
	if r.LastEarly = !r.due(slot, now); !r.LastEarly {
		r.Epoch++
		r.Next, r.NextAt = (slot+1)%len(r.Members), now+epoch.Milliseconds()
	}
	member.leave(height, change)
	return nil
}

func (m *Member) leave(height int64, change *Change) {
	m.Standing, m.Until = Leaving, height+voterDelay
	change.Expel = append(change.Expel, m.Key)
}

// Vacate starts to take a slot's replica out for good, unless another change is under way.
func (r *Roster) Vacate(slot int, height int64, change *Change) {
	member := &r.Members[slot]
	if r.whole() == nil {
		member.leave(height, change)
	}
	member.Moving = member.Standing == Leaving || member.Standing == Out
}

// join also replaces a member that never left, for a host that has lost its disk.
func (r *Roster) join(slot int, command Command, height int64, change *Change) error {
	member := &r.Members[slot]
	hasKey := func(m Member) bool { return m.Key == *command.Join }
	switch {
	case member.Moving:
		return errors.New("the slot is moving to another host")
	case command.Generation <= member.Generation:
		return fmt.Errorf("generation %d is not newer than %d", command.Generation, member.Generation)
	case slices.ContainsFunc(r.Members, hasKey) || slices.Contains(change.Expel, *command.Join):
		return errors.New("the key has been used")
	case member.Standing == Leaving || member.Standing == Joining:
		return errors.New("the slot's previous change is not complete")
	case member.Standing == Voting:
		change.Expel = append(change.Expel, member.Key)
	}
	*member = Member{Generation: command.Generation, Key: *command.Join, Standing: Joining, Until: height + voterDelay}
	change.Admit = append(change.Admit, member.Key)
	return nil
}

// Voters counts the members that vote and will go on voting.
func (r *Roster) Voters() (count int) {
	for _, member := range r.Members {
		if member.Standing == Voting {
			count++
		}
	}
	return count
}

// VotingKeys has zeros for the slots that do not vote.
func (r *Roster) VotingKeys() []wire.Key {
	keys := make([]wire.Key, len(r.Members))
	for slot, member := range r.Members {
		if member.Standing == Voting {
			keys[slot] = member.Key
		}
	}
	return keys
}
