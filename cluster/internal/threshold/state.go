package threshold

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"mvee/cluster/internal/wire"
)

const (
	// A round waits this long for the last offers, and five times as long in all. Each failed round doubles that.
	offerWait    = time.Second
	roundLength  = 5
	maxDoublings = 4
)

// State is the replicated part of making and resharing the key. The log is the broadcast channel, and a round has
// three steps:
//
//  1. Each voter offers inboxes.
//  2. t+1 of them deal. A receiver that is cheated proves it, and another dealer takes the cheat's place.
//  3. Each confirms its new share. After 2t+2 have, the round is adopted and the old shares are erased: t+1 honest
//     holders then remain through the next refresh.
//
// A Round is replaced and never changed, so a copy of the State can be read without a lock.
type State struct {
	Rounds  uint64
	Open    *Round
	Adopted *Round
	Asked   []wire.Key // the voters that have had a round of their own since the voters last changed
}

// Round is one attempt at a new sharing.
type Round struct {
	Number    uint64
	Voters    Voters
	Opened    int64
	Wait      int64           // for offers, in milliseconds
	Offers    map[int][]Inbox // by receiver, then by dealer
	Dealing   bool            // no more offers are taken
	Dealings  map[int]*Dealing
	Cheats    []int
	Commits   []wire.GroupKey // of the new sharing, when t+1 have dealt
	Confirmed []int
}

// Voters has a key for each slot, and zeros where none votes.
type Voters []wire.Key

func (v Voters) faults() int { return (len(v) - 3) / 3 }
func (v Voters) quorum() int { return 2*v.faults() + 2 }

// Command is one voter's step. It has one of the fields after Round.
type Command struct {
	Round     uint64
	Offer     []Inbox    `cbor:",omitempty"`
	Deal      *Dealing   `cbor:",omitempty"`
	Complaint *Complaint `cbor:",omitempty"`
	// Confirm repeats the commitments, which change when a dealer is replaced.
	Confirm []wire.GroupKey `cbor:",omitempty"`
}

// Complaint lets everyone open what a dealer sent.
type Complaint struct {
	Dealer int
	Secret InboxSecret
}

// Key returns the group's key, or nil before the first round is adopted.
func (s *State) Key() *wire.GroupKey {
	if s == nil || s.Adopted == nil {
		return nil
	}
	return &s.Adopted.Commits[0]
}

// Due tells whether a voter has come since the key was last shared.
func (s *State) Due(voters Voters) bool { return !s.Adopted.covers(voters) }

func (r *Round) covers(voters Voters) bool {
	for slot, key := range voters {
		if key != (wire.Key{}) && (r == nil || r.Voters[slot] != key) {
			return false
		}
	}
	return true
}

func (r *Round) failed(voters Voters, now int64) bool {
	return now > r.Opened+roundLength*r.Wait || !r.covers(voters)
}

// mayOpen gives a voter that has no share one round, so that a faulty one cannot keep the others busy.
func (s *State) mayOpen(slot int, voters Voters, now int64) bool {
	if s.Open != nil {
		return s.Open.failed(voters, now)
	}
	return s.Due(voters) || !slices.Contains(s.Asked, voters[slot])
}

// Advance follows each block's commands.
func (s *State) Advance(now int64) {
	round := s.Open
	if round == nil || round.Dealing || len(round.Offers) < round.Voters.quorum() {
		return
	}
	absent := false
	for slot, key := range round.Voters {
		absent = absent || key != (wire.Key{}) && round.Offers[slot] == nil
	}
	if !absent || now >= round.Opened+round.Wait {
		s.Open = round.clone()
		s.Open.Dealing = true
	}
}

func (r *Round) clone() *Round {
	next := *r
	next.Offers, next.Dealings = maps.Clone(r.Offers), maps.Clone(r.Dealings)
	next.Cheats, next.Confirmed = slices.Clone(r.Cheats), slices.Clone(r.Confirmed)
	return &next
}

// Apply carries out a voter's command, or says why it is refused.
func (s *State) Apply(slot int, command Command, voters Voters, now int64) (err error) {
	if command.Round == s.Rounds+1 && len(command.Offer) == len(voters) && s.mayOpen(slot, voters, now) {
		s.begin(slot, voters, now)
	}
	if s.Open == nil || command.Round != s.Open.Number || s.Open.Voters[slot] != voters[slot] {
		return fmt.Errorf("round %d is not open to this voter", command.Round)
	}
	round := s.Open.clone()
	switch {
	case command.Offer != nil:
		err = round.offer(slot, command.Offer)
	case command.Deal != nil:
		err = round.deal(slot, command.Deal, s.Adopted)
	case command.Complaint != nil:
		err = round.complain(slot, *command.Complaint)
	default:
		err = round.confirm(slot, command.Confirm)
	}
	if err != nil {
		return err
	}
	if s.Open = round; len(round.Confirmed) == voters.quorum() {
		s.Open, s.Adopted = nil, round
	}
	return nil
}

func (s *State) begin(slot int, voters Voters, now int64) {
	wait := offerWait.Milliseconds()
	switch {
	case s.Open != nil:
		wait = min(2*s.Open.Wait, wait<<maxDoublings)
	case s.Due(voters):
		s.Asked = nil
	default:
		s.Asked = append(slices.Clone(s.Asked), voters[slot])
	}
	s.Rounds++
	s.Open = &Round{Number: s.Rounds, Voters: voters, Opened: now, Wait: wait,
		Offers: map[int][]Inbox{}, Dealings: map[int]*Dealing{}}
}

func (r *Round) offer(slot int, inboxes []Inbox) error {
	if r.Dealing || r.Offers[slot] != nil || len(inboxes) != len(r.Voters) {
		return errors.New("the offer is late, repeated or of the wrong size")
	}
	r.Offers[slot] = inboxes
	return nil
}

func (r *Round) wantsDealingOf(slot int) bool {
	return r.Dealing && r.Commits == nil && r.Dealings[slot] == nil && !slices.Contains(r.Cheats, slot)
}

func (r *Round) deal(slot int, dealing *Dealing, previous *Round) error {
	if !r.wantsDealingOf(slot) {
		return errors.New("the round needs no dealing from this voter")
	}
	needed := r.Voters.faults() + 1
	if len(dealing.Commits) != needed || len(dealing.Sealed) > len(r.Offers) ||
		slices.ContainsFunc(slices.Collect(maps.Values(dealing.Sealed)), func(s []byte) bool { return len(s) > sealedSize }) {
		return errors.New("the dealing is of the wrong size")
	}
	dealt, err := parsePolynomial(dealing.Commits)
	if err != nil {
		return err
	}
	if previous != nil {
		if old, err := parsePolynomial(previous.Commits); err != nil || !old.Eval(slot).V.Equal(dealt.Commit()) {
			return errors.New("what is dealt is not this voter's share")
		}
	}
	if r.Dealings[slot] = dealing; len(r.Dealings) == needed {
		r.Commits = joinCommits(r.Dealings)
		// The last dealer could cancel a commitment, and then no signature under the sharing could be checked.
		if _, err := parsePolynomial(r.Commits); err != nil {
			return err
		}
	}
	return nil
}

func (r *Round) complain(slot int, complaint Complaint) error {
	dealing := r.Dealings[complaint.Dealer]
	if dealing == nil || r.Offers[slot] == nil || r.Offers[slot][complaint.Dealer] != complaint.Secret.inbox() {
		return errors.New("the complaint opens no dealing")
	}
	if _, err := dealing.open(slot, complaint.Secret); err == nil {
		return errors.New("the complaint is false")
	}
	delete(r.Dealings, complaint.Dealer)
	r.Cheats, r.Commits, r.Confirmed = append(r.Cheats, complaint.Dealer), nil, nil
	return nil
}

func (r *Round) confirm(slot int, commits []wire.GroupKey) error {
	if r.Commits == nil || !slices.Equal(commits, r.Commits) || r.Offers[slot] == nil || slices.Contains(r.Confirmed, slot) {
		return errors.New("the confirmation is stale or repeated")
	}
	r.Confirmed = append(r.Confirmed, slot)
	return nil
}
