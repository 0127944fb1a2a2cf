package engine

import (
	"bytes"
	"fmt"
	"time"

	dbm "github.com/cometbft/cometbft-db"
	abci "github.com/cometbft/cometbft/abci/types"
	"github.com/cometbft/cometbft/crypto/ed25519"
	stateproto "github.com/cometbft/cometbft/proto/tendermint/state"
	"github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/types"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

const maxBlockBytes = 4 << 20

func chainID(config *site.Config) string { return fmt.Sprintf("mvee-%.32s", config.ID) }

// stateAt returns the engine's state at an agreed checkpoint.
func stateAt(config *site.Config, head wire.Head) (state.State, error) {
	if head.Height == 0 {
		return genesis(config, head.Root)
	}
	var encoded stateproto.State
	if err := encoded.Unmarshal(head.Engine); err != nil {
		return state.State{}, err
	}
	decoded, err := state.FromProto(&encoded)
	if err != nil {
		return state.State{}, err
	}
	return *decoded, nil
}

func genesis(config *site.Config, root wire.Digest) (state.State, error) {
	parameters := types.DefaultConsensusParams()
	parameters.Block.MaxBytes = maxBlockBytes
	// Nobody is punished, so blocks carry no evidence and the log keeps nothing for it.
	parameters.Evidence = types.EvidenceParams{MaxAgeNumBlocks: 1, MaxAgeDuration: 1}
	document := &types.GenesisDoc{
		GenesisTime: time.UnixMilli(1).UTC(), ChainID: chainID(config), ConsensusParams: parameters, AppHash: root[:],
	}
	for _, host := range config.Hosts {
		document.Validators = append(document.Validators,
			types.GenesisValidator{PubKey: ed25519.PubKey(host.First.Voting[:]), Power: 1})
	}
	return state.MakeGenesisState(document)
}

// latestState keeps CometBFT's state in memory: a replica derives it from a checkpoint and the log at each start.
type latestState struct {
	state.Store // empty; consensus calls only the methods below
	engine      *Engine
	state       state.State
}

func newLatestState(engine *Engine, initial state.State) *latestState {
	return &latestState{state.NewStore(dbm.NewMemDB(), state.StoreOptions{}), engine, initial}
}

func (l *latestState) LoadValidators(height int64) (*types.ValidatorSet, error) {
	if height != l.state.LastBlockHeight {
		return nil, fmt.Errorf("the voters of height %d are not kept", height)
	}
	return l.state.LastValidators, nil
}

func (l *latestState) SaveFinalizeBlockResponse(int64, *abci.ResponseFinalizeBlock) error { return nil }

// Save runs before this replica votes at the next height. So once that height is committed, a quorum has the
// checkpoint on disk.
func (l *latestState) Save(next state.State) error {
	checkpointed := !bytes.Equal(l.state.AppHash, next.AppHash)
	l.state = next.Copy()
	l.engine.reached(next.LastBlockHeight)
	if !checkpointed {
		return nil
	}
	head := wire.Head{Height: next.LastBlockHeight, Root: wire.Digest(next.AppHash), Engine: next.Bytes()}
	keep, err := l.engine.application.Checkpointed(head)
	if err == nil {
		err = l.engine.log.prune(keep, next)
	}
	return l.engine.failOn(err)
}
