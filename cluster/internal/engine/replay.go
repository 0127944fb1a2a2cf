package engine

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/cometbft/cometbft/state"

	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const fetchTimeout = 5 * time.Second

// Anchor makes the log start from an agreed checkpoint. Consensus needs that checkpoint's block and its signatures.
func (l *Log) Anchor(ctx context.Context, directory *trust.Directory, head wire.Head) error {
	if head.Height == 0 {
		return nil
	}
	anchor, err := stateAt(directory.Config, head)
	if err != nil {
		return err
	}
	if own, err := l.load(head.Height); err == nil && own.isLastOf(anchor) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	answers := trust.CallAll(ctx, directory, wire.BlocksPath, wire.BlockRange{From: head.Height, Count: 1})
	for range directory.Config.Hosts {
		if found, err := onlyBlock((<-answers).Response); err == nil && found.isLastOf(anchor) == nil {
			return l.restart(found)
		}
	}
	return fmt.Errorf("no peer has block %d", head.Height)
}

func (l *Log) restart(first decided) error {
	if err := l.clear(); err != nil {
		return err
	}
	l.blocks.SaveBlock(first.block, first.parts, first.commit)
	return nil
}

// replay applies the replica's own log, trusting it no more than a peer's.
func (e *Engine) replay(current state.State) (state.State, error) {
	for current.LastBlockHeight < e.log.blocks.Height() {
		height := current.LastBlockHeight + 1
		next, err := e.log.load(height)
		if err == nil {
			err = current.Validators.VerifyCommit(current.ChainID, next.id(), height, next.commit)
		}
		if err != nil {
			log.Printf("dropping the log from block %d on: %v", height, err)
			return current, e.log.truncate(current.LastBlockHeight)
		}
		if err := checkRoot(current, next); err != nil {
			return current, err
		}
		if current, err = e.executor.ApplyVerifiedBlock(current, next.id(), next.block); err != nil {
			return current, err
		}
	}
	return current, nil
}

func (l *Log) truncate(height int64) error {
	if height == 0 {
		return l.clear()
	}
	last, err := l.load(height)
	if err != nil {
		return err
	}
	return l.restart(last)
}

var errDiverged = errors.New("this replica's state differs from the agreed Merkle root")

// checkRoot compares with a block whose signatures have been verified.
func checkRoot(current state.State, next decided) error {
	if string(next.block.AppHash) != string(current.AppHash) {
		return fmt.Errorf("%w at height %d", errDiverged, current.LastBlockHeight)
	}
	return nil
}
