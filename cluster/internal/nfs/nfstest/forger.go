package nfstest

import (
	"context"
	"log"
	"slices"
	"sync"

	"mvee/cluster/internal/wire"
)

// Forger is a replica that votes honestly, and changes a byte in each reply and each chunk. Its replies stay well-formed,
// so a client that believed one would get a wrong file.
type Forger struct {
	wire.Replica
	confession sync.Once
}

func (f *Forger) forge(replies ...[]byte) [][]byte {
	forged := make([][]byte, len(replies))
	for index, reply := range replies {
		// The last three bytes may be padding.
		if forged[index] = slices.Clone(reply); len(reply) >= 4 {
			forged[index][len(reply)-4] ^= 1
			f.confession.Do(func() { log.Print("forging its replies") })
		}
	}
	return forged
}

func (f *Forger) Order(ctx context.Context, sealed []byte) (wire.Outcome, error) {
	outcome, err := f.Replica.Order(ctx, sealed)
	outcome.Replies = f.forge(outcome.Replies...)
	return outcome, err
}

func (f *Forger) Read(ctx context.Context, requests [][]byte) ([][]byte, error) {
	replies, err := f.Replica.Read(ctx, requests)
	return f.forge(replies...), err
}

func (f *Forger) Chunk(ctx context.Context, digest wire.Digest) ([]byte, error) {
	chunk, err := f.Replica.Chunk(ctx, digest)
	return f.forge(chunk)[0], err
}
