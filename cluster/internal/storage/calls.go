package storage

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sys/unix"

	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/object"
	"mvee/cluster/internal/wire"
)

const (
	// A caller with a newer layout waits this long for it to arrive here.
	layoutWait = time.Second
	// What compaction needs, and the host's other processes.
	reservedDiskBytes = 256 << 20
	fetchBytes        = 4 << 20
	fetchStep         = 16
)

var errNotWhole = errors.New("it has lost its disk, and is still copying from its group")

func (s *Server) layout() uint64 {
	if latest := s.archive.Latest(); latest != nil {
		return latest.Header.Layout
	}
	return 0
}

func (s *Server) checkLayout(layout uint64) error {
	switch own := s.layout(); {
	case layout < own:
		return fmt.Errorf("layout %d is stale: the ring is at %d", layout, own)
	case layout > own || own == 0:
		return fmt.Errorf("layout %d has not arrived here", layout)
	}
	return nil
}

// under checks the layout again after the work. So whatever succeeds under one layout is in every list under the next.
func under[T any](ctx context.Context, s *Server, layout uint64, work func() (T, error)) (result T, err error) {
	if s.layout() < layout {
		s.archive.Changed.Within(ctx, layoutWait, func() bool { return s.layout() >= layout })
	}
	if err = s.checkLayout(layout); err == nil {
		result, err = work()
	}
	if err == nil {
		err = s.checkLayout(layout)
	}
	return result, err
}

func (s *Server) checkOwner(id wire.Digest) error {
	owners := s.archive.Latest().OwnersAt(membership.PositionOf(id))
	if !owners.Old.Has(s.Place.ID) && !owners.New.Has(s.Place.ID) {
		return errors.New("the object belongs to other servers")
	}
	return nil
}

func (s *Server) Get(ctx context.Context, call object.Get) ([]byte, error) {
	return under(ctx, s, call.Layout, func() ([]byte, error) {
		if err := s.checkOwner(call.ID); err != nil {
			return nil, err
		}
		if !s.whole.Load() {
			return nil, errNotWhole
		}
		if found := s.table.recent.get(call.ID); found != nil {
			return found, nil
		}
		found, err := s.table.get(call.ID)
		if err != nil {
			return nil, err
		}
		return found[0], nil
	})
}

func (s *Server) Put(ctx context.Context, call object.Put) (string, error) {
	return under(ctx, s, call.Layout, func() (string, error) {
		_, entry, err := object.Parse(s.Config.ID, call.ID, call.Object)
		if err == nil {
			err = s.checkOwner(call.ID)
		}
		if err != nil {
			return "", err
		}
		held, err := s.keep(verified{entry, call.Object})
		if err != nil || len(held) == 0 {
			return "", err
		}
		if held[0].Version == entry.Version {
			return "the object is a replay of the version that is held", nil
		}
		return fmt.Sprintf("version %d is stale: version %d is held", entry.Version.Counter, held[0].Version.Counter), nil
	})
}

// keep is table.put, but lets nothing stand in the way that an intruder or a bad disk has spoiled.
func (s *Server) keep(objects ...verified) ([]object.Entry, error) {
	var disk unix.Statfs_t
	if unix.Statfs(s.Dir, &disk) == nil && disk.Bavail*uint64(disk.Bsize) < reservedDiskBytes {
		return nil, errors.New("its disk is full")
	}
	for {
		held, err := s.table.put(objects...)
		if err != nil || len(held) == 0 {
			return nil, err
		}
		if dropped, err := s.dropSpoiled(held); err != nil || dropped == 0 {
			return held, err
		}
	}
}

func (s *Server) dropSpoiled(entries []object.Entry) (dropped int, err error) {
	for _, entry := range entries {
		found, err := s.table.get(entry.ID)
		if err != nil {
			return dropped, err
		}
		// A newer version may have come meanwhile.
		if _, proved, err := object.Parse(s.Config.ID, entry.ID, found[0]); err != nil || proved.Version.Compare(entry.Version) < 0 {
			if dropped++; dropped == 1 {
				log.Printf("dropping object %.16s, which is spoiled", entry.ID)
			}
			if err := s.table.drop(entry); err != nil {
				return dropped, err
			}
		}
	}
	return dropped, nil
}

func (s *Server) List(ctx context.Context, call object.List) (object.Page, error) {
	return under(ctx, s, call.Layout, func() (object.Page, error) {
		if !s.whole.Load() {
			return object.Page{}, errNotWhole
		}
		entries, err := s.table.list(call.First, call.Last)
		if wire.Hash(wire.Encode(entries)) == call.Known {
			return object.Page{Same: true}, err
		}
		return object.Page{Entries: entries}, err
	})
}

func (s *Server) Fetch(ctx context.Context, call object.Fetch) ([][]byte, error) {
	return under(ctx, s, call.Layout, func() (objects [][]byte, err error) {
		s.fetching.Lock() // one at a time bounds the memory, and the service is one process anyway
		defer s.fetching.Unlock()
		for rest, size := call.IDs[:min(len(call.IDs), object.PageSize)], 0; len(rest) > 0 && size < fetchBytes && ctx.Err() == nil; {
			found, err := s.table.get(rest[:min(len(rest), fetchStep)]...)
			if err != nil {
				return nil, err
			}
			objects, rest, size = append(objects, found...), rest[len(found):], size+wire.TotalSize(found)
		}
		return objects, nil
	})
}
