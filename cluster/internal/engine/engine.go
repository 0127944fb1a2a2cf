package engine

import (
	"context"
	"fmt"
	"sync/atomic"

	abciclient "github.com/cometbft/cometbft/abci/client"
	"github.com/cometbft/cometbft/consensus"
	"github.com/cometbft/cometbft/crypto/ed25519"
	cometlog "github.com/cometbft/cometbft/libs/log"
	"github.com/cometbft/cometbft/mempool"
	"github.com/cometbft/cometbft/p2p"
	typesproto "github.com/cometbft/cometbft/proto/tendermint/types"
	"github.com/cometbft/cometbft/proxy"
	"github.com/cometbft/cometbft/state"
	"github.com/cometbft/cometbft/types"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// Options gives an engine its place and its application.
type Options struct {
	Slot        int
	Secret      wire.Secret
	Directory   *trust.Directory
	Log         *Log
	Application Application
	// Pending receives when there is something to propose.
	Pending <-chan struct{}
}

// Engine is one replica's part in consensus.
type Engine struct {
	slot        int
	secret      wire.Secret
	directory   *trust.Directory
	log         *Log
	application Application

	timing    *timing
	signer    *signer
	executor  *state.BlockExecutor
	consensus *consensus.State
	network   *p2p.Switch
	height    atomic.Int64
	advanced  await.Signal
	failure   chan error
}

// New applies the log that follows a checkpoint. The log must be anchored there, and the application restored to it.
func New(options Options, head wire.Head) (*Engine, error) {
	engine := &Engine{slot: options.Slot, secret: options.Secret, directory: options.Directory, log: options.Log,
		application: options.Application, timing: newTiming(options.Log.votesFile()), failure: make(chan error, 1)}
	engine.height.Store(head.Height)
	current, err := stateAt(options.Directory.Config, head)
	if err != nil {
		return nil, err
	}
	if engine.signer, err = newSigner(engine.log.dir, ed25519.PrivKey(engine.secret.VotingKey()), engine.voted); err != nil {
		return nil, err
	}
	application := proxy.NewAppConnConsensus(abciclient.NewLocalClient(nil, &adapter{engine: engine}), proxy.NopMetrics())
	states := newLatestState(engine, current)
	newExecutor := func() *state.BlockExecutor {
		return state.NewBlockExecutor(states, cometlog.NewNopLogger(), application,
			&mempool.NopMempool{}, state.EmptyEvidencePool{}, engine.log.blocks)
	}
	engine.executor = newExecutor()
	if current, err = engine.replay(current); err != nil {
		return nil, err
	}
	if err := engine.log.markEnd(current.LastBlockHeight); err != nil {
		return nil, err
	}
	// The replay may have replaced the block store.
	engine.consensus = consensus.NewState(engine.timing.ConsensusConfig, current, newExecutor(), engine.log.blocks,
		pending(options.Pending), state.EmptyEvidencePool{})
	return engine, nil
}

type pending <-chan struct{}

func (p pending) TxsAvailable() <-chan struct{} { return p }

// voted runs on the consensus goroutine.
func (e *Engine) voted(vote *typesproto.Vote) {
	e.pushVote(vote)
	if vote.Type == typesproto.PrecommitType {
		e.timing.observe(len(vote.BlockID.Hash) == 0 && e.consensus.Proposal != nil)
	}
}

// Run takes part in consensus until something fails. The process must then exit: nothing is shut down.
func (e *Engine) Run(ctx context.Context) error {
	events := types.NewEventBus()
	if err := events.Start(); err != nil {
		return err
	}
	e.consensus.SetLogger(failureLogger{e})
	e.consensus.SetPrivValidator(e.signer)
	reactor := &patientReactor{Reactor: consensus.NewReactor(e.consensus, false)}
	reactor.SetEventBus(events)
	reactor.advance(e.height.Load() + 1)
	if err := e.listen(reactor); err != nil {
		return err
	}
	if err := e.network.Start(); err != nil {
		return err
	}
	go e.advanced.Until(ctx, func() bool {
		reactor.advance(e.height.Load() + 1)
		return false
	})
	go e.keepPeers(ctx)
	go func() { e.failOn(e.catchUp(ctx)) }()
	select {
	case err := <-e.failure:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Precommitted is the greatest height at which this replica may have helped to commit a block.
func (e *Engine) Precommitted() int64 { return e.signer.precommitted.Load() }

func (e *Engine) reached(height int64) {
	e.height.Store(height)
	e.advanced.Notify()
}

func (e *Engine) failOn(err error) error {
	if err != nil {
		select {
		case e.failure <- err:
		default:
		}
	}
	return err
}

// failureLogger exists because consensus recovers from its own panics, and only logs that it has stopped.
type failureLogger struct{ engine *Engine }

func (failureLogger) Debug(string, ...any)          {}
func (failureLogger) Info(string, ...any)           {}
func (failureLogger) Warn(string, ...any)           {}
func (l failureLogger) With(...any) cometlog.Logger { return l }

func (l failureLogger) Error(message string, fields ...any) {
	if message == "CONSENSUS FAILURE!!!" {
		l.engine.failOn(fmt.Errorf("consensus stopped: %v", fields[1]))
	}
}
