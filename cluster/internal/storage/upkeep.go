package storage

import (
	"context"
	"encoding/binary"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/object"
	"mvee/cluster/internal/wire"
)

// After each refresh, a server spends at most this part of a rotation on verifying its disk.
const scrubShare = 20

// adopt ends the upkeep of one layout before the next takes effect, so that nothing is dropped that is owned again.
func (s *Server) adopt(ctx context.Context, next *membership.Signed) error {
	if member := next.Member(s.Place.ID); member != nil && member.Stage == membership.Waiting {
		if err := s.becomeWhole(); err != nil { // it owns nothing yet
			return err
		}
	}
	if next.Header.Layout == s.layout() {
		return nil
	}
	s.stopUpkeep()
	ctx, cancel := context.WithCancel(ctx)
	var upkeep sync.WaitGroup
	upkeep.Go(func() {
		if err := s.keepUp(ctx, next.Configuration); err != nil && ctx.Err() == nil {
			log.Print("cannot look after the objects: ", err)
		}
	})
	s.stopUpkeep = func() {
		cancel()
		upkeep.Wait()
	}
	return nil
}

func (s *Server) becomeWhole() error {
	if s.whole.Load() {
		return nil
	}
	err := durable.WriteFile(s.wholeFile(), nil, 0o600)
	if err == nil {
		err = durable.SyncDir(s.Dir)
	}
	s.whole.Store(err == nil)
	return err
}

// keepUp takes over the objects that a layout gives this server, repairs those that it had, and drops the others.
func (s *Server) keepUp(ctx context.Context, configuration *membership.Configuration) error {
	layout := configuration.Header.Layout
	// What is held must not be read before the calls under the previous layout have been shut out.
	if err := s.archive.Changed.Until(ctx, func() bool { return s.layout() == layout }); err != nil {
		return err
	}
	owned := configuration.ArcsOf(s.Place.ID)
	gained := slices.DeleteFunc(slices.Clone(owned), func(arc membership.Arc) bool { return !arc.Moving() || !arc.New.Has(s.Place.ID) })
	copying := s.startCopying(ctx, layout, owned)
	defer copying.sources.Wait()
	if len(gained) > 0 {
		if err := copying.untilQuorate(ctx, gained); err != nil {
			return err
		}
		if _, err := link.Call(ctx, s.controller, object.HandedPath, layout); err != nil {
			return err
		}
	}
	if err := s.dropAllBut(ctx, owned); err != nil {
		return err
	}
	if err := copying.untilQuorate(ctx, owned); err != nil {
		return err
	}
	if err := s.becomeWhole(); err != nil || s.scrubbed {
		return err
	}
	dropped, err := s.scrub(ctx, owned)
	if s.scrubbed = err == nil; dropped > 0 {
		s.startCopying(ctx, layout, owned).sources.Wait()
	}
	return err
}

// walk visits the pages of a span. The visit returns the page that it has dealt with.
func walk(ctx context.Context, span membership.Span, visit func(first wire.Digest) ([]object.Entry, error)) error {
	var first wire.Digest
	binary.BigEndian.PutUint64(first[:], span.First)
	for ctx.Err() == nil {
		page, err := visit(first)
		if err != nil || len(page) < object.PageSize {
			return err
		}
		first = page[len(page)-1].ID // pages overlap by one
	}
	return ctx.Err()
}

func (s *Server) walkOwn(ctx context.Context, span membership.Span, visit func([]object.Entry) error) error {
	return walk(ctx, span, func(first wire.Digest) ([]object.Entry, error) {
		page, err := s.table.list(first, span.Last)
		if err == nil {
			err = visit(page)
		}
		return page, err
	})
}

func (s *Server) dropAllBut(ctx context.Context, owned []membership.Arc) error {
	var gaps []membership.Span
	first, more := uint64(0), true
	for _, arc := range owned {
		if arc.First > first {
			gaps = append(gaps, membership.Span{First: first, Last: arc.First - 1})
		}
		first, more = arc.Last+1, arc.Last < math.MaxUint64
	}
	if more {
		gaps = append(gaps, membership.Span{First: first, Last: math.MaxUint64})
	}
	for _, gap := range gaps {
		if err := s.walkOwn(ctx, gap, func(page []object.Entry) error { return s.table.drop(page...) }); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		if freed, err := s.table.compact(); !freed {
			return err
		}
	}
	return ctx.Err()
}

// scrub starts at a random position, so that a disk too large for one turn is covered in the course of many.
func (s *Server) scrub(ctx context.Context, owned []membership.Arc) (dropped int, err error) {
	if len(owned) == 0 {
		return 0, nil
	}
	limited, cancel := context.WithTimeout(ctx, s.Config.Rotation()/scrubShare)
	defer cancel()
	arc := owned[rand.IntN(len(owned))]
	start := arc.First + rand.Uint64N(max(1, arc.Last-arc.First))
	for _, span := range []membership.Span{{First: start, Last: math.MaxUint64}, {Last: start}} {
		err := s.walkOwn(limited, span, func(page []object.Entry) error {
			for ; len(page) > 0 && limited.Err() == nil; page = page[1:] {
				count, err := s.dropSpoiled(page[:1])
				if dropped += count; err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil && limited.Err() == nil {
			return dropped, err
		}
	}
	return dropped, ctx.Err()
}
