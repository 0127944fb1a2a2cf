package engine

import (
	"bytes"
	"sync"

	"github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/p2p"
	consensusproto "github.com/cometbft/cometbft/proto/tendermint/consensus"
	typesproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/types"
)

// CometBFT finds what to gossip by polling, which trades latency against idle CPU. So a replica also sends its own
// proposals and votes at once, and the polling only repairs losses. The messages and their handling are unchanged.

const (
	earlyHeights = 2
	// A whole block in parts, and the votes of a few rounds.
	maxEarlyPerPeer = maxBlockBytes/int(types.BlockPartSizeBytes) + 16
)

func (e *Engine) pushVote(vote *typesproto.Vote) {
	for _, peer := range e.network.Peers().Copy() {
		peer.TrySend(p2p.Envelope{ChannelID: consensus.VoteChannel, Message: &consensusproto.Vote{Vote: vote}})
	}
}

// pushOwnProposal runs on the consensus goroutine, which owns the round's state.
func (e *Engine) pushOwnProposal(proposer []byte) {
	round := &e.consensus.RoundState
	if round.Proposal == nil || !bytes.Equal(proposer, e.signer.key.PubKey().Address()) {
		return
	}
	for _, peer := range e.network.Peers().Copy() {
		progress, ok := peer.Get(types.PeerStateKey).(*consensus.PeerState)
		proposal := &consensusproto.Proposal{Proposal: *round.Proposal.ToProto()}
		if !ok || !peer.TrySend(p2p.Envelope{ChannelID: consensus.DataChannel, Message: proposal}) {
			continue
		}
		progress.SetHasProposal(round.Proposal)
		for index := range int(round.ProposalBlockParts.Total()) {
			part, err := round.ProposalBlockParts.GetPart(index).ToProto()
			if err == nil && peer.TrySend(p2p.Envelope{ChannelID: consensus.DataChannel,
				Message: &consensusproto.BlockPart{Height: round.Height, Round: round.Round, Part: *part}}) {
				progress.SetHasProposalBlockPart(round.Height, round.Round, index)
			}
		}
	}
}

// patientReactor holds a pushed message until the replica has reached its height. Consensus would drop it.
type patientReactor struct {
	*consensus.Reactor
	mutex   sync.Mutex
	working int64 // the height being decided
	early   []p2p.Envelope
	held    map[p2p.ID]int
}

func heightOf(envelope p2p.Envelope) int64 {
	switch message := envelope.Message.(type) {
	case *consensusproto.Proposal:
		return message.Proposal.Height
	case *consensusproto.BlockPart:
		return message.Height
	case *consensusproto.Vote:
		return message.Vote.GetHeight()
	}
	return 0
}

func (r *patientReactor) Receive(envelope p2p.Envelope) {
	if height := heightOf(envelope); height == 0 || !r.hold(envelope, height) {
		r.Reactor.Receive(envelope)
	}
}

func (r *patientReactor) hold(envelope p2p.Envelope, height int64) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if height <= r.working || height > r.working+earlyHeights || r.held[envelope.Src.ID()] >= maxEarlyPerPeer {
		return false
	}
	r.held[envelope.Src.ID()]++
	r.early = append(r.early, envelope)
	return true
}

// advance delivers under the lock, so that a block's parts cannot overtake its proposal.
func (r *patientReactor) advance(working int64) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	early := r.early
	r.working, r.early, r.held = working, nil, map[p2p.ID]int{}
	for _, envelope := range early {
		if heightOf(envelope) > working {
			r.held[envelope.Src.ID()]++
			r.early = append(r.early, envelope)
		} else {
			r.deliver(envelope)
		}
	}
}

// deliver does as CometBFT's connection would if a message made its reactor panic.
func (r *patientReactor) deliver(envelope p2p.Envelope) {
	defer func() {
		if cause := recover(); cause != nil {
			r.Switch.StopPeerForError(envelope.Src, cause)
		}
	}()
	r.Reactor.Receive(envelope)
}
