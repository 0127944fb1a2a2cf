package ledger

import (
	"errors"
	"slices"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

const maxDraws = 2

// A Draw is the batches of one block, in a cluster whose random values come from the coin. Replicas give their parts
// of a block's coin only once the block is committed, and a later block brings the coin and executes the batches.
// So what a coin applies to is fixed before anyone can know it.
type Draw struct {
	Height  int64
	Time    int64
	Entries []Entry
}

// Entry is one batch of a draw.
type Entry struct {
	Sealed         []byte
	Origin, Digest wire.Digest
	Strikes        []int // the voters whose service it has stopped
}

// Question asks for the draw's coin.
func (d *Draw) Question() wire.Question { return wire.Question{Topic: wire.OnCoin, Height: d.Height} }

// Batches parses the entries.
func (d *Draw) Batches() (batches []*wire.Sealed) {
	for _, entry := range d.Entries {
		batch, _ := wire.Unseal(entry.Sealed) // it was parsed when it was drawn
		batches = append(batches, batch)
	}
	return batches
}

// Defers tells whether a batch must wait for a coin.
func (l *Ledger) Defers(config *site.Config, batch *wire.Sealed) bool {
	return l.isDrawn(batch.Origin) || len(l.Draws) >= maxDraws && !l.Commands(config, batch.Sender)
}

func (l *Ledger) isDrawn(origin wire.Digest) bool {
	return slices.ContainsFunc(l.Draws, func(draw Draw) bool {
		return slices.ContainsFunc(draw.Entries, func(entry Entry) bool { return entry.Origin == origin })
	})
}

func (l *Ledger) advanceDraws(block *Block) {
	if block.Coin != nil {
		l.Draws = l.Draws[1:]
	}
	draw := Draw{Height: l.Height, Time: l.Time}
	for _, batch := range block.Drawn {
		draw.Entries = append(draw.Entries, Entry{Sealed: batch.Bytes, Origin: batch.Origin, Digest: batch.Digest})
		l.bytes += len(batch.Bytes)
	}
	l.Draws = append(l.Draws, draw)
}

func (l *Ledger) dropSpentDraws() {
	l.Draws = slices.DeleteFunc(l.Draws, func(draw Draw) bool {
		return len(draw.Entries) == 0 || l.Time > draw.Time+wire.BatchLifetime.Milliseconds()
	})
}

// strike takes a batch out of its draw when t+1 voters ask. Its client then sends it again without the culprit.
func (l *Ledger) strike(config *site.Config, voter int, batch wire.Digest) error {
	for number := range l.Draws {
		draw := &l.Draws[number]
		index := slices.IndexFunc(draw.Entries, func(entry Entry) bool { return entry.Digest == batch })
		if index < 0 || slices.Contains(draw.Entries[index].Strikes, voter) {
			continue
		}
		entry := &draw.Entries[index]
		if entry.Strikes = append(entry.Strikes, voter); len(entry.Strikes) > config.Faults() {
			draw.Entries = slices.Delete(draw.Entries, index, index+1)
		}
		return nil
	}
	return errors.New("the batch waits for no coin, or this voter has struck it")
}
