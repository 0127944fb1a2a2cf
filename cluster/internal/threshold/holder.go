package threshold

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	"github.com/drand/kyber"
	"github.com/drand/kyber/share"

	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/wire"
)

const formatVersion = 1

// Holder keeps one replica's secrets, and takes its steps in each round.
type Holder struct {
	path string
	slot int
	held held
	// The seeds of the inboxes, by round. They never reach the disk, so that the log gives a later intruder nothing.
	seeds   map[uint64]wire.Digest
	current atomic.Pointer[Share]
}

type held struct {
	Version int
	Shares  map[uint64]*Share // the adopted round's, and the open one's
}

// OpenHolder reads the file of shares, if there is one.
func OpenHolder(path string, slot int) (*Holder, error) {
	holder := &Holder{path: path, slot: slot, held: held{formatVersion, map[uint64]*Share{}}, seeds: map[uint64]wire.Digest{}}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return holder, nil
	}
	if err == nil {
		holder.held, err = wire.Decode[held](data)
	}
	if err == nil && holder.held.Version != formatVersion {
		err = fmt.Errorf("it has version %d, and this program reads version %d", holder.held.Version, formatVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return holder, nil
}

// Share returns the share of the adopted round, or nil. Any goroutine may call it.
func (h *Holder) Share() *Share { return h.current.Load() }

// Step follows the agreed state, and returns the command that this replica should order, if any.
func (h *Holder) Step(state State, voters Voters, now int64) (*Command, error) {
	if state.Adopted != nil {
		if _, err := h.receive(state.Adopted); err != nil {
			return nil, err
		}
		h.current.Store(h.shareOf(state.Adopted))
	}
	if err := h.erase(state); err != nil {
		return nil, err
	}
	round, wanted := state.Open, state.Open != nil || state.Due(voters) || h.Share() == nil
	switch {
	case wanted && state.mayOpen(h.slot, voters, now):
		return h.offer(state.Rounds+1, len(voters)), nil
	case round == nil:
		return nil, nil
	case !round.Dealing && round.Offers[h.slot] == nil:
		return h.offer(round.Number, len(voters)), nil
	case round.wantsDealingOf(h.slot) && (state.Adopted == nil || h.Share() != nil):
		return h.deal(round), nil
	}
	complaint, err := h.receive(round)
	switch {
	case complaint != nil:
		return &Command{Round: round.Number, Complaint: complaint}, nil
	case err == nil && h.shareOf(round) != nil && !slices.Contains(round.Confirmed, h.slot):
		return &Command{Round: round.Number, Confirm: round.Commits}, nil
	}
	return nil, err
}

func (h *Holder) inboxSecret(round uint64, dealer int) InboxSecret {
	seed := h.seeds[round]
	return InboxSecret(wire.Hash(seed[:], []byte{byte(dealer)}))
}

func (h *Holder) offer(round uint64, dealers int) *Command {
	if _, drawn := h.seeds[round]; !drawn {
		h.seeds[round] = wire.Random()
	}
	command := &Command{Round: round}
	for dealer := range dealers {
		command.Offer = append(command.Offer, h.inboxSecret(round, dealer).inbox())
	}
	return command
}

func (h *Holder) deal(round *Round) *Command {
	var secret kyber.Scalar // nil draws one
	if own := h.Share(); own != nil {
		secret = own.scalar()
	}
	inboxes := map[int]Inbox{}
	for receiver, offer := range round.Offers {
		inboxes[receiver] = offer[h.slot]
	}
	return &Command{Round: round.Number, Deal: deal(secret, round.Voters.faults()+1, inboxes)}
}

func (h *Holder) shareOf(round *Round) *Share {
	if own := h.held.Shares[round.Number]; own != nil && slices.Equal(own.Commits, round.Commits) {
		return own
	}
	return nil
}

// receive saves this replica's share of a round, if that is ready and the inboxes are this process's.
func (h *Holder) receive(round *Round) (*Complaint, error) {
	if _, drawn := h.seeds[round.Number]; !drawn || round.Commits == nil || h.shareOf(round) != nil {
		return nil, nil
	}
	if offer := round.Offers[h.slot]; offer == nil || offer[0] != h.inboxSecret(round.Number, 0).inbox() {
		return nil, nil
	}
	var values []*share.PriShare
	for dealer, dealing := range round.Dealings {
		secret := h.inboxSecret(round.Number, dealer)
		value, err := dealing.open(h.slot, secret)
		if err != nil {
			return &Complaint{dealer, secret}, nil
		}
		values = append(values, &share.PriShare{I: dealer, V: value})
	}
	h.held.Shares[round.Number] = &Share{round.Number, round.Commits, joinValues(values)}
	return nil, h.save()
}

// erase spares later rounds than the state's, as a replica that has restarted passes through earlier states.
func (h *Holder) erase(state State) error {
	maps.DeleteFunc(h.seeds, func(round uint64, _ wire.Digest) bool {
		return round < state.Rounds || round == state.Rounds && state.Open == nil
	})
	count := len(h.held.Shares)
	maps.DeleteFunc(h.held.Shares, func(round uint64, _ *Share) bool {
		return round < state.Rounds && (state.Adopted == nil || round != state.Adopted.Number)
	})
	if len(h.held.Shares) == count {
		return nil
	}
	return h.save()
}

func (h *Holder) save() error { return durable.WriteFile(h.path, wire.Encode(h.held), 0o600) }
