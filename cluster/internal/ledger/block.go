package ledger

import (
	"encoding/binary"
	"errors"
	"time"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

// Block is the meaning of an engine block. Its first transaction is the proposer's clock. The coin of the oldest
// draw may follow, and the others are sealed batches.
type Block struct {
	Height int64
	Stamp  int64 // the proposer's clock
	Time   int64
	Seed   wire.Digest // from the coin, or else the block's hash, which covers the signatures of 2t+1 replicas
	Coin   *wire.GroupSignature

	Commands []*wire.Sealed
	Work     []*wire.Sealed // for the service to execute now
	Drawn    []*wire.Sealed // for the service, when this block's coin has come
}

// Stamp makes a block's first transaction.
func Stamp(now time.Time) []byte { return binary.BigEndian.AppendUint64(nil, uint64(now.UnixMilli())) }

// TimeOf is the agreed time of the next block. The median is of the voters' clocks at the previous block: no
// minority can move it, but it is stale after a pause, which is why the proposer adds a stamp.
func (l *Ledger) TimeOf(stamp, median time.Time) int64 {
	return max(l.Time, median.UnixMilli(), stamp.UnixMilli())
}

// Parse checks that the transactions make a valid next block, but for senders, signatures and the stamp, which
// matter only before the vote.
func (l *Ledger) Parse(config *site.Config, hash wire.Digest, median time.Time, transactions [][]byte) (*Block, error) {
	if len(transactions) == 0 || len(transactions[0]) != 8 {
		return nil, errors.New("the block has no time stamp")
	}
	block := &Block{Height: l.Height + 1, Stamp: int64(binary.BigEndian.Uint64(transactions[0])), Seed: hash}
	block.Time, transactions = l.TimeOf(time.UnixMilli(block.Stamp), median), transactions[1:]
	if len(l.Draws) > 0 && len(transactions) > 0 && len(transactions[0]) == len(wire.GroupSignature{}) {
		block.Coin, block.Seed = new(wire.GroupSignature(transactions[0])), wire.Hash(transactions[0])
		block.Work, transactions = l.Draws[0].Batches(), transactions[1:]
	}
	seen := map[wire.Digest]bool{}
	for _, transaction := range transactions {
		batch, err := wire.Unseal(transaction)
		if err != nil {
			return nil, err
		}
		if err := l.Admits(config, batch, block.Time); err != nil {
			return nil, err
		}
		if seen[batch.Origin] {
			return nil, errors.New("the block has two batches of one session")
		}
		seen[batch.Origin] = true
		switch {
		case l.Commands(config, batch.Sender):
			block.Commands = append(block.Commands, batch)
		case config.Random == site.Coin:
			block.Drawn = append(block.Drawn, batch)
		default:
			block.Work = append(block.Work, batch)
		}
	}
	return block, nil
}
