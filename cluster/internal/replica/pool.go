package replica

import (
	"errors"
	"slices"
	"time"

	"mvee/cluster/internal/wire"
)

const (
	maxPoolBytes   = 32 << 20
	maxPoolBatches = 1024
	// How long a request that stopped the service is refused without another trial.
	harmMemory = time.Minute
)

var errBusy = errors.New("busy: too many batches wait to be ordered")

// pool holds verified batches in the order of their arrival, one for each session.
type pool struct {
	batches []*wire.Sealed
	harmful map[wire.Digest]time.Time
}

// add replaces the session's batch unless that one is later.
func (p *pool) add(batch *wire.Sealed, exempt bool) error {
	size, place := len(batch.Bytes), len(p.batches)
	for index, held := range p.batches {
		if held.Origin != batch.Origin {
			size += len(held.Bytes)
		} else if place = index; held.Sequence > batch.Sequence {
			return nil
		}
	}
	if !exempt && (size > maxPoolBytes || place >= maxPoolBatches) {
		return errBusy
	}
	p.batches = slices.Replace(p.batches, place, min(place+1, len(p.batches)), batch)
	return nil
}

// holds tells whether these very bytes have been verified.
func (p *pool) holds(batch *wire.Sealed) bool {
	return slices.ContainsFunc(p.batches, func(held *wire.Sealed) bool {
		return held.Digest == batch.Digest && string(held.Bytes) == string(batch.Bytes)
	})
}

func (p *pool) drop(unwanted func(*wire.Sealed) bool) {
	p.batches = slices.DeleteFunc(p.batches, unwanted)
}

// blame remembers a request that stopped the service, and drops the batches that hold it.
func (p *pool) blame(request []byte) {
	if p.harmful == nil {
		p.harmful = map[wire.Digest]time.Time{}
	}
	p.harmful[wire.Hash(request)] = time.Now()
	p.drop(func(batch *wire.Sealed) bool { return p.culprit(batch) >= 0 })
}

// culprit returns the index of the batch's first harmful request, or -1.
func (p *pool) culprit(batch *wire.Sealed) int {
	for digest, blamed := range p.harmful {
		if time.Since(blamed) > harmMemory {
			delete(p.harmful, digest)
		}
	}
	if len(p.harmful) == 0 {
		return -1
	}
	return slices.IndexFunc(batch.Requests, func(request []byte) bool { return !p.harmful[wire.Hash(request)].IsZero() })
}
