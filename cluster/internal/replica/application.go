package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/engine"
	"mvee/cluster/internal/ledger"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/wire"
)

const (
	// How far a proposer can push the agreed time ahead of the voters' clocks.
	clockTolerance = 2 * time.Second
	// What the engine adds to each transaction, at most.
	transactionFraming = 16
)

// application is the replica as its engine sees it.
type application struct{ *Replica }

func (a application) Propose(median time.Time, limit int) [][]byte {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	now := time.Now()
	transactions := [][]byte{ledger.Stamp(now)}
	if coin := a.readyCoin(); coin != nil {
		transactions = append(transactions, coin)
	}
	limit -= wire.TotalSize(transactions) + len(transactions)*transactionFraming
	// The group's own commands go first, so that a flood cannot hold up a refresh.
	for _, urgent := range []bool{true, false} {
		for _, batch := range a.pool.batches {
			size := len(batch.Bytes) + transactionFraming
			if a.ledger.Urgent(&a.Config, batch.Sender) == urgent && size <= limit &&
				a.admits(batch, a.ledger.TimeOf(now, median)) == nil {
				transactions, limit = append(transactions, batch.Bytes), limit-size
			}
		}
	}
	return transactions
}

func (a application) Accept(proposal engine.Block) (bool, error) {
	block, err := a.validate(proposal)
	if err != nil {
		log.Printf("voting against block %d: %v", proposal.Height, err)
		return false, nil
	}
	err = a.runner.Try(proposal.Hash, jobs(block))
	harm, isHarm := errors.AsType[*service.Harm](err)
	if !isHarm {
		return err == nil, err
	}
	log.Printf("voting against block %d: %v", proposal.Height, harm)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.pool.blame(block.Work[harm.Job].Requests[harm.Request])
	a.changed.Notify()
	return false, nil
}

func (a application) validate(proposal engine.Block) (*ledger.Block, error) {
	block, err := a.parse(proposal)
	if err != nil {
		return nil, err
	}
	if block.Stamp > time.Now().Add(clockTolerance).UnixMilli() {
		return nil, errors.New("its time is ahead of this host's clock")
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if slices.ContainsFunc(block.Work, func(batch *wire.Sealed) bool { return a.pool.culprit(batch) >= 0 }) {
		return nil, errors.New("it holds a request that has stopped the service")
	}
	fresh := slices.Concat(block.Commands, block.Drawn)
	if block.Coin == nil {
		fresh = append(fresh, block.Work...)
	} else if err := a.checkCoin(*block.Coin); err != nil {
		return nil, err
	}
	for _, batch := range fresh {
		err := a.authorise(batch)
		if err == nil && !a.pool.holds(batch) {
			err = batch.Verify(a.Config.ID)
		}
		if err != nil {
			return nil, err
		}
	}
	return block, nil
}

// parse needs no lock: only the engine's goroutine changes the ledger.
func (a application) parse(block engine.Block) (*ledger.Block, error) {
	return a.ledger.Parse(&a.Config, block.Hash, block.Median, block.Transactions)
}

func jobs(block *ledger.Block) []service.Job {
	jobs := make([]service.Job, len(block.Work))
	for index, batch := range block.Work {
		seed := wire.Hash([]byte("mvee random 1"), block.Seed[:], binary.BigEndian.AppendUint32(nil, uint32(index)))
		jobs[index] = service.Job{Time: block.Time, Seed: seed, Requests: batch.Requests}
	}
	return jobs
}

func (a application) Apply(decided engine.Block) (engine.Effect, error) {
	block, err := a.parse(decided)
	if err != nil {
		return engine.Effect{}, err
	}
	replies, err := a.runner.Commit(decided.Hash, jobs(block))
	if err != nil {
		return engine.Effect{}, err
	}
	a.mutex.Lock()
	epoch := a.ledger.Epoch()
	change, due := a.ledger.Apply(&a.Config, block, replies)
	a.followUp = a.ledger.Epoch() > epoch
	now := max(block.Time, time.Now().UnixMilli())
	a.pool.drop(func(batch *wire.Sealed) bool { return a.refusal(batch, now) != nil })
	a.signalPending()
	a.mutex.Unlock()
	a.changed.Notify()
	if due {
		err = a.checkpoint()
	}
	return engine.Effect{Root: a.root, Admit: change.Admit, Expel: change.Expel}, err
}

func (a application) checkpoint() error {
	made, err := a.runner.Checkpoint(a.ledger.Time, func() (err error) {
		a.root, err = a.checkpoints.Capture(wire.Encode(a.ledger), a.stateDir())
		return err
	})
	if !made && err == nil {
		log.Printf("no checkpoint at height %d: the service stops when it flushes", a.ledger.Height)
	}
	return err
}

func (a application) Checkpointed(head wire.Head) (int64, error) {
	head.Version = checkpoint.FormatVersion
	if err := a.checkpoints.Publish(head); err != nil {
		return 0, fmt.Errorf("cannot publish a checkpoint: %w", err)
	}
	return a.checkpoints.Prune(head.Height)
}

// signalPending also withdraws a stale signal, which would start a round with nothing to propose.
func (r *Replica) signalPending() {
	select {
	case <-r.pending:
	default:
	}
	ready := func(batch *wire.Sealed) bool { return !r.ledger.Defers(&r.Config, batch) }
	if slices.ContainsFunc(r.pool.batches, ready) || r.readyCoin() != nil || r.ledger.Roster.Changing() || r.followUp {
		r.pending <- struct{}{}
	}
}
