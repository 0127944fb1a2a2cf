package storage

import (
	"bytes"
	"context"
	"errors"
	"log"
	"slices"
	"sync"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/object"
	"mvee/cluster/internal/wire"
)

const (
	callTimeout  = 30 * time.Second
	longestPause = time.Second
	// Sources claim this many objects at a time, so that each is fetched from one of them.
	claimSize = 64
	// A source that has listed so many objects that it cannot prove is faulty. It could as well have listed none.
	maxUnproved = 256
)

var errFaulty = errors.New("it lists objects that it cannot prove")

// copying brings this server up to date with every old owner of its arcs.
type copying struct {
	*Server
	layout  uint64
	sources sync.WaitGroup
	claims  sync.Map // of object.Entry
	copied  sync.Map // of part
	changed await.Signal
}

type part struct {
	source wire.HostID
	span   membership.Span
}

func (s *Server) startCopying(ctx context.Context, layout uint64, arcs []membership.Arc) *copying {
	c := &copying{Server: s, layout: layout}
	spans := map[wire.HostID][]membership.Span{}
	for _, arc := range arcs {
		for _, member := range arc.Old {
			if id := member.ID(); id != s.Place.ID && !member.Lost {
				spans[id] = append(spans[id], arc.Span)
			}
		}
	}
	for id, spans := range spans {
		c.sources.Go(func() { c.copyFrom(ctx, id, spans) })
	}
	return c
}

// untilQuorate waits for a quorum of each arc's old owners. One of them is honest and has each acknowledged write.
func (c *copying) untilQuorate(ctx context.Context, arcs []membership.Arc) error {
	return c.changed.Until(ctx, func() bool {
		return !slices.ContainsFunc(arcs, func(arc membership.Arc) bool {
			return !arc.Old.Quorate(func(id wire.HostID) bool {
				_, copied := c.copied.Load(part{id, arc.Span})
				return copied || id == c.Place.ID && c.whole.Load()
			})
		})
	})
}

// source is one old owner.
type source struct {
	*copying
	id       wire.HostID
	unproved int
}

func (c *copying) copyFrom(ctx context.Context, id wire.HostID, spans []membership.Span) {
	from := &source{copying: c, id: id}
	for _, span := range spans {
		err := walk(ctx, span, func(first wire.Digest) ([]object.Entry, error) {
			for pause := retryPause; from.unproved < maxUnproved; pause = min(2*pause, longestPause) {
				page, err := from.copyPage(ctx, first, span.Last)
				if err == nil || !await.Sleep(ctx, pause) {
					return page, err
				}
			}
			return nil, errFaulty
		})
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			log.Printf("host %d is faulty: %v", id, err)
		}
		c.copied.Store(part{id, span}, true)
		c.changed.Notify()
	}
}

func ask[Request, Response any](ctx context.Context, from *source, path wire.Path[Request, Response], request Request,
) (response Response, err error) {
	peer := (*from.neighbours.Load())[from.id]
	if peer == nil {
		return response, errors.New("its controller cannot be reached")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return link.Call(ctx, peer, path, request)
}

func (s *source) copyPage(ctx context.Context, first wire.Digest, last uint64) ([]object.Entry, error) {
	own, err := s.table.list(first, last)
	if err != nil {
		return nil, err
	}
	page, err := ask(ctx, s, object.ListPath, object.List{Layout: s.layout, First: first, Last: last, Known: wire.Hash(wire.Encode(own))})
	if err != nil || page.Same {
		return own, err
	}
	for index, entry := range page.Entries {
		if order := bytes.Compare(entry.ID[:], first[:]); order < min(index, 1) || membership.PositionOf(entry.ID) > last {
			s.unproved = maxUnproved
			return nil, errFaulty
		}
		first = entry.ID
	}
	// The second pass takes what another source has claimed and not yet delivered.
	for _, claiming := range []bool{true, false} {
		wanted, err := s.table.lacking(page.Entries)
		if err != nil {
			return nil, err
		}
		for some := range slices.Chunk(wanted, claimSize) {
			if err := s.fetch(ctx, some, claiming); err != nil {
				return nil, err
			}
		}
	}
	return page.Entries, nil
}

func (s *source) fetch(ctx context.Context, entries []object.Entry, claiming bool) error {
	if claiming {
		entries = slices.DeleteFunc(entries, func(entry object.Entry) bool {
			_, taken := s.claims.LoadOrStore(entry, true)
			return taken
		})
		defer func(claimed []object.Entry) {
			for _, entry := range claimed {
				s.claims.Delete(entry)
			}
		}(entries)
	}
	entries, err := s.table.lacking(entries)
	for err == nil && len(entries) > 0 {
		call := object.Fetch{Layout: s.layout}
		for _, entry := range entries {
			call.IDs = append(call.IDs, entry.ID)
		}
		var found [][]byte
		if found, err = ask(ctx, s, object.FetchPath, call); err != nil {
			break
		}
		if len(found) == 0 || len(found) > len(entries) {
			found = make([][]byte, len(entries))
		}
		err, entries = s.keepProved(entries, found), entries[len(found):]
	}
	return err
}

func (s *source) keepProved(listed []object.Entry, found [][]byte) error {
	var proved []verified
	for index, encoded := range found {
		_, entry, err := object.Parse(s.Config.ID, listed[index].ID, encoded)
		if err == nil && entry.Version.Compare(listed[index].Version) >= 0 {
			proved = append(proved, verified{entry, encoded})
		} else if s.unproved++; s.unproved >= maxUnproved {
			return errFaulty
		}
	}
	_, err := s.keep(proved...)
	return err
}
