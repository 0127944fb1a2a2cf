// Package news keeps a process's configuration up to date. Updates are signed, so any source will do.
package news

import (
	"context"
	"crypto/ed25519"
	"log"
	"math/rand/v2"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const (
	// The usual source may be cut off or faulty, and have no news for that reason.
	secondOpinion = 6 * time.Second
	usualTimeout  = membership.Hold + 3*time.Second
	otherTimeout  = 30 * time.Second // a whole list may come
	shortestPause = 50 * time.Millisecond
)

// Source answers membership.UpdatePath.
type Source struct {
	Key     wire.Key
	Address string
}

// Follower fills an archive.
type Follower struct {
	Group        *trust.Group
	Own          ed25519.PrivateKey
	Usual, Other func() Source
	Archive      *membership.Archive
	// Prepare may be nil. It runs before the archive shows a configuration.
	Prepare func(*membership.Signed) error

	usual Source
	peer  *link.Peer
}

// Controller returns a host's controller as a source.
func Controller(group *trust.Group, place wire.Place) Source {
	return Source{place.Key, group.Config.HostAt(place).ControllerAddress}
}

// Seat returns the controller of a slot.
func Seat(group *trust.Group, slot int) Source {
	seats, _ := group.Seats()
	return Controller(group, seats[slot%len(seats)])
}

// AnySeat returns the controller of a random one.
func AnySeat(group *trust.Group) Source { return Seat(group, rand.IntN(len(group.Config.Hosts))) }

// ForClient returns a follower that takes its news from the seats.
func ForClient(group *trust.Group, own ed25519.PrivateKey, archive *membership.Archive) *Follower {
	usual := rand.IntN(len(group.Config.Hosts))
	return &Follower{Group: group, Own: own, Archive: archive,
		Usual: func() Source { return Seat(group, usual) }, Other: func() Source { return AnySeat(group) }}
}

// Run goes on until the context ends or Prepare fails.
func (f *Follower) Run(ctx context.Context) error {
	f.Group.Changed.Until(ctx, func() bool { return f.Group.Known().Key != nil })
	defer f.hangUp()
	for askedOther, pause, failed := time.Now(), shortestPause, false; ctx.Err() == nil; {
		asked := time.Now()
		usual := !failed && asked.Sub(askedOther) < secondOpinion
		waiting := usual || failed
		next, err := f.poll(ctx, usual, waiting)
		if failed = usual && err != nil; !usual {
			askedOther = time.Now()
		}
		if next != nil || time.Since(asked) > membership.Hold/2 {
			pause = shortestPause
		} else if waiting && !failed {
			await.Sleep(ctx, pause)
			pause = min(2*pause, membership.Hold)
		}
		if next == nil {
			continue
		}
		if f.Prepare != nil {
			if err := f.Prepare(next); err != nil {
				return err
			}
		}
		f.Group.Hear(next.Certificate())
		f.Archive.Install(next)
	}
	return ctx.Err()
}

func (f *Follower) hangUp() {
	if f.peer != nil {
		f.peer.Close()
	}
}

func (f *Follower) poll(ctx context.Context, usual, wait bool) (*membership.Signed, error) {
	source := f.Usual()
	if f.peer == nil || source != f.usual {
		f.hangUp()
		f.usual, f.peer = source, link.NewPeer(f.Own, source.Address, source.Key)
	}
	peer, timeout := f.peer, usualTimeout
	if !usual {
		timeout = otherTimeout
		if source = f.Other(); source != f.usual {
			peer = link.NewPeer(f.Own, source.Address, source.Key)
			defer peer.Close()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	known := f.Archive.Latest()
	update, err := link.Call(ctx, peer, membership.UpdatePath, membership.Known{Epoch: known.Epoch(), Wait: wait})
	if err != nil || update.Certificate == nil {
		return nil, err
	}
	next, err := known.Follow(*f.Group.Known().Key, update)
	if err != nil {
		log.Printf("refused a configuration from %s: %v", source.Address, err)
	}
	return next, err
}
