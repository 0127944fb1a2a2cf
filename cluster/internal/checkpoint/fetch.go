package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/wire"
)

const chunkTimeout = 5 * time.Second

// Source is a peer that may have chunks, and may lie.
type Source struct {
	Name string
	Get  func(context.Context, wire.Digest) ([]byte, error)
}

// Transfer counts the bytes of a recovery by where they came from.
type Transfer struct{ Fetched, Reused atomic.Int64 }

type fetch struct {
	store    *Store
	transfer *Transfer
	sources  []Source
	failed   []atomic.Bool // such a source is asked last from then on
	turn     atomic.Int64
}

// Fetch completes the checkpoint with the given root, asking the sources only for what the disk lacks.
func (s *Store) Fetch(ctx context.Context, root wire.Digest, sources []Source, transfer *Transfer) error {
	run := &fetch{store: s, transfer: transfer, sources: sources, failed: make([]atomic.Bool, len(sources))}
	tree, err := readTree(root, func(digest wire.Digest) ([]byte, error) { return run.chunk(ctx, digest) })
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelChunks)
	for digest := range tree.leaves() {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			_, err := run.chunk(ctx, digest)
			return err
		})
	}
	interrupted := ctx.Err()
	if err := group.Wait(); err != nil {
		return err
	}
	return errors.Join(interrupted, durable.SyncDir(s.chunks))
}

func (f *fetch) chunk(ctx context.Context, digest wire.Digest) ([]byte, error) {
	if data, err := f.store.Get(digest); err == nil {
		f.store.sound.Store(digest, true)
		f.transfer.Reused.Add(int64(len(data)))
		return data, nil
	}
	var problems []error
	for _, index := range f.order() {
		data, err := f.ask(ctx, index, digest)
		if err == nil {
			f.transfer.Fetched.Add(int64(len(data)))
			return data, f.store.put(digest, data)
		}
		problems = append(problems, err)
	}
	return nil, fmt.Errorf("no peer has chunk %s: %w", digest, errors.Join(problems...))
}

// order spreads the load over the sources that have not failed.
func (f *fetch) order() []int {
	var good, bad []int
	first := int(f.turn.Add(1))
	for offset := range f.sources {
		if index := (first + offset) % len(f.sources); f.failed[index].Load() {
			bad = append(bad, index)
		} else {
			good = append(good, index)
		}
	}
	return append(good, bad...)
}

func (f *fetch) ask(ctx context.Context, index int, digest wire.Digest) ([]byte, error) {
	attempt, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	data, err := f.sources[index].Get(attempt, digest)
	if err == nil && wire.Hash(data) != digest {
		err = fmt.Errorf("%s sent a false chunk", f.sources[index].Name)
	}
	if err != nil && ctx.Err() == nil && !f.failed[index].Swap(true) {
		log.Printf("recovery turns to other peers: %v", err)
	}
	return data, err
}
