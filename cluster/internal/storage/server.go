// Package storage is the process that answers for a server's objects. Like a replica, it is the part that an attacker
// may own, and its controller keeps replacing it.
package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/news"
	"mvee/cluster/internal/object"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const (
	// ObjectsFolder is handed from a wiped server to its successor.
	ObjectsFolder = "objects"

	serviceTimeout = 30 * time.Second
	retryPause     = 50 * time.Millisecond
)

// Assignment is all that a controller tells its storage server. It arrives on standard input.
type Assignment struct {
	Config     site.Config
	Place      wire.Place
	Secret     wire.Secret
	Dir        string
	Executable string
}

// Server implements object.Server.
type Server struct {
	Assignment
	table      table
	controller *link.Peer
	archive    membership.Archive
	neighbours atomic.Pointer[map[wire.HostID]*link.Peer]
	whole      atomic.Bool
	fetching   sync.Mutex

	// The goroutine that follows the configurations owns these.
	stopUpkeep func()
	scrubbed   bool
}

// Open starts the service with the given command.
func Open(assignment Assignment, command []string) (server *Server, err error) {
	server = &Server{Assignment: assignment, stopUpkeep: func() {},
		controller: link.NewPeer(assignment.Secret.LinkKey(), assignment.Place.Address, assignment.Place.Key)}
	server.neighbours.Store(&map[wire.HostID]*link.Peer{})
	if err := server.tidy(); err != nil {
		return nil, err
	}
	_, err = os.Stat(server.wholeFile())
	server.whole.Store(err == nil)
	server.table.lane, server.table.recent.objects = await.NewLane(server.table.serve), map[wire.Digest][]byte{}
	server.table.service, err = service.StartDirect(command, server.objectsDir(), serviceTimeout)
	return server, err
}

func (s *Server) objectsDir() string { return filepath.Join(s.Dir, ObjectsFolder) }

// Without this file the disk has been lost, and the server must not say that it lacks an object.
func (s *Server) wholeFile() string { return filepath.Join(s.objectsDir(), "whole") }

// tidy expects a folder that an intruder has had.
func (s *Server) tidy() error {
	if err := os.MkdirAll(s.objectsDir(), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.objectsDir())
	for _, entry := range entries {
		path := filepath.Join(s.objectsDir(), entry.Name())
		if isSegment, _ := filepath.Match("segment-*", entry.Name()); entry.Type().IsRegular() && (isSegment || path == s.wholeFile()) {
			err = errors.Join(err, os.Chmod(path, 0o600))
		} else {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// Run serves until something fails. Calls go to the given front, which is the server itself unless it is wrapped.
func (s *Server) Run(ctx context.Context, front object.Server) error {
	listener, err := net.Listen("tcp", site.StoreAddress(s.Place))
	if err != nil {
		return err
	}
	calls := link.NewServer(s.Secret.LinkKey(), func(key wire.Key) bool { return s.Config.IsClient(key) || s.isNeighbour(key) })
	calls.Shared = s.Config.IsClient
	link.Route(calls, object.GetPath, s.Config.IsClient, front.Get)
	link.Route(calls, object.PutPath, s.Config.IsClient, front.Put)
	link.Route(calls, object.ListPath, s.isNeighbour, front.List)
	link.Route(calls, object.FetchPath, s.isNeighbour, front.Fetch)

	tasks, ctx := errgroup.WithContext(ctx)
	// The controller saves a configuration before it passes it on, so no restart takes this server back to an older one.
	group := trust.NewGroup(&s.Config)
	controller := func() news.Source { return news.Controller(group, s.Place) }
	follower := news.Follower{Group: group, Own: s.Secret.LinkKey(), Usual: controller, Other: controller, Archive: &s.archive,
		Prepare: func(next *membership.Signed) error { return s.adopt(ctx, next) }}
	tasks.Go(func() error { return follower.Run(ctx) })
	tasks.Go(func() error { return calls.Serve(ctx, listener) })
	tasks.Go(func() error { return s.followNeighbours(ctx) })
	tasks.Go(func() error {
		select {
		case <-s.table.service.Done():
			return errors.New("the service stopped: " + s.table.service.Ending())
		case <-ctx.Done():
			return nil
		}
	})
	return tasks.Wait()
}

func (s *Server) isNeighbour(key wire.Key) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(*s.neighbours.Load())), func(peer *link.Peer) bool { return peer.Key == key })
}

// followNeighbours also tells the controller that this server runs.
func (s *Server) followNeighbours(ctx context.Context) error {
	s.archive.Changed.Until(ctx, func() bool { return s.archive.Latest() != nil })
	for known := (wire.Digest{}); ; {
		keys, err := link.Call(ctx, s.controller, object.NeighboursPath, known)
		if err != nil {
			return fmt.Errorf("lost the controller: %w", err)
		}
		old, peers, configuration := *s.neighbours.Load(), map[wire.HostID]*link.Peer{}, s.archive.Latest()
		known = wire.Hash(wire.Encode(keys))
		for id, key := range keys {
			switch member := configuration.Member(id); {
			case old[id] != nil && old[id].Key == key:
				peers[id] = old[id]
			case member != nil:
				peers[id] = link.NewPeer(s.Secret.LinkKey(), site.StoreAddress(member.Place), key)
			default: // its configuration is on its way
				known = wire.Digest{}
			}
		}
		s.neighbours.Store(&peers)
		for id, peer := range old {
			if peers[id] != peer {
				peer.Close()
			}
		}
		if known == (wire.Digest{}) {
			await.Sleep(ctx, retryPause)
		}
	}
}
