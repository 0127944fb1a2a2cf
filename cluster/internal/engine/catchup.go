package engine

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/types"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const (
	lagCheckInterval = 50 * time.Millisecond
	uselessPeerPause = 2 * time.Second
)

// peersAbove returns the slots of the peers that claim to have decided this height.
func (e *Engine) peersAbove(height int64) (slots []int) {
	for slot, address := range e.currentPeers() {
		if peer := e.network.Peers().Get(address); peer != nil {
			if progress, ok := peer.Get(types.PeerStateKey).(*consensus.PeerState); ok && progress.GetHeight() > height {
				slots = append(slots, slot)
			}
		}
	}
	return slots
}

// catchUp fetches runs of blocks when the replica is behind. Gossip alone is slower than a busy chain.
func (e *Engine) catchUp(ctx context.Context) error {
	hosts := len(e.directory.Config.Hosts)
	shunnedUntil, pruned := make([]time.Time, hosts), map[int]bool{}
	for ctx.Err() == nil {
		next := e.height.Load() + 1
		ahead := slices.DeleteFunc(e.peersAbove(next+1), func(slot int) bool { return time.Now().Before(shunnedUntil[slot]) })
		if len(ahead) == 0 {
			await.Sleep(ctx, lagCheckInterval)
			continue
		}
		slot := ahead[rand.IntN(len(ahead))]
		switch err := e.fetchFrom(ctx, slot, next); {
		case err == nil:
			clear(pruned)
			continue
		case errors.Is(err, errDiverged):
			return err
		case errors.Is(err, errPruned):
			if pruned[slot] = true; len(pruned) > e.directory.Config.Faults() && len(ahead) == 1 {
				return fmt.Errorf("this replica needs block %d, which its peers have pruned", next)
			}
		case ctx.Err() == nil:
			log.Printf("cannot catch up from replica %d: %v", slot, err)
		}
		shunnedUntil[slot] = time.Now().Add(uselessPeerPause)
	}
	return nil
}

var errPruned = errors.New("pruned")

func (e *Engine) fetchFrom(ctx context.Context, slot int, from int64) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	run, err := trust.Call(ctx, e.directory, slot, wire.BlocksPath, wire.BlockRange{From: from, Count: maxRunBlocks})
	if err != nil {
		return err
	}
	if run.Pruned {
		return errPruned
	}
	blocks, err := parseRun(run)
	if err != nil {
		return err
	}
	for _, next := range blocks {
		if err := e.ingest(next); err != nil {
			return err
		}
	}
	if e.height.Load() < from {
		return errors.New("it sent no new block")
	}
	return nil
}

func (e *Engine) ingest(next decided) error {
	current := e.consensus.GetState()
	if next.block.Height <= current.LastBlockHeight {
		return nil
	}
	// The signatures are verified first, and a quorum has validated the rest.
	candidate, err := consensus.NewIngestCandidate(next.block, next.parts, next.commit, nil,
		func(state.State, *types.Block) error { return checkRoot(current, next) })
	if err == nil && next.block.Height != current.LastBlockHeight+1 {
		err = fmt.Errorf("block %d does not follow block %d", next.block.Height, current.LastBlockHeight)
	}
	if err == nil {
		err = candidate.Verify(current)
	}
	if err == nil {
		err = e.consensus.IngestVerifiedBlock(candidate)
	}
	if errors.Is(err, consensus.ErrAlreadyIncluded) {
		return nil
	}
	return err
}
