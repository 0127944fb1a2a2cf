// Package engine orders blocks with CometBFT's consensus. It is the only package that imports CometBFT.
//
// It assembles the library's consensus, block store and transport itself. The stock node's mempool, state sync and
// block sync are left out: clients reach every replica directly, and those two wait for seconds before they begin.
package engine

import (
	"context"
	"fmt"
	"time"

	abci "github.com/cometbft/cometbft/abci/types"

	"mvee/cluster/internal/wire"
)

// Block is a proposed or decided block.
type Block struct {
	Height int64
	// Hash covers the signatures that committed the previous block, which come from more than two thirds of the voters.
	Hash         wire.Digest
	Median       time.Time // of those voters' clocks
	Transactions [][]byte
}

// Effect is what a decided block means to the engine.
type Effect struct {
	Root         wire.Digest // of the latest checkpoint; the next block must agree with it
	Admit, Expel []wire.Key
}

// Application is called from one goroutine at a time. An error stops the engine.
type Application interface {
	// Propose returns transactions of at most limit bytes in all.
	Propose(median time.Time, limit int) [][]byte
	// Accept decides this replica's vote on a proposal.
	Accept(Block) (bool, error)
	// Apply follows when a block is decided and in the log.
	Apply(Block) (Effect, error)
	// Checkpointed follows an Apply that changed the root. It returns the first height that the log must keep.
	Checkpointed(head wire.Head) (int64, error)
}

// adapter presents an Application to CometBFT.
type adapter struct {
	abci.BaseApplication
	engine *Engine
}

func (a *adapter) PrepareProposal(_ context.Context, request *abci.RequestPrepareProposal,
) (*abci.ResponsePrepareProposal, error) {
	return &abci.ResponsePrepareProposal{Txs: a.engine.application.Propose(request.Time, int(request.MaxTxBytes))}, nil
}

func (a *adapter) ProcessProposal(_ context.Context, request *abci.RequestProcessProposal,
) (*abci.ResponseProcessProposal, error) {
	response := &abci.ResponseProcessProposal{Status: abci.ResponseProcessProposal_REJECT}
	// This vote would come too late to count, and the trial of a stale proposal would have to be taken back.
	if len(a.engine.peersAbove(request.Height)) > a.engine.directory.Config.Faults() {
		return response, nil
	}
	a.engine.pushOwnProposal(request.ProposerAddress)
	accepted, err := a.engine.application.Accept(Block{request.Height, wire.Digest(request.Hash), request.Time, request.Txs})
	if accepted {
		response.Status = abci.ResponseProcessProposal_ACCEPT
	}
	return response, a.engine.failOn(err)
}

func (a *adapter) FinalizeBlock(_ context.Context, request *abci.RequestFinalizeBlock,
) (*abci.ResponseFinalizeBlock, error) {
	effect, err := a.engine.application.Apply(Block{request.Height, wire.Digest(request.Hash), request.Time, request.Txs})
	if err != nil {
		return nil, a.engine.failOn(fmt.Errorf("block %d: %w", request.Height, err))
	}
	response := &abci.ResponseFinalizeBlock{AppHash: effect.Root[:]}
	for range request.Txs {
		response.TxResults = append(response.TxResults, &abci.ExecTxResult{})
	}
	for _, key := range effect.Expel {
		response.ValidatorUpdates = append(response.ValidatorUpdates, abci.Ed25519ValidatorUpdate(key[:], 0))
	}
	for _, key := range effect.Admit {
		response.ValidatorUpdates = append(response.ValidatorUpdates, abci.Ed25519ValidatorUpdate(key[:], 1))
	}
	return response, nil
}
