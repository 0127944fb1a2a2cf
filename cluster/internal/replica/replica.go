// Package replica is the process that orders, executes and answers. It is the part that an attacker may own.
package replica

import (
	"context"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/engine"
	"mvee/cluster/internal/ledger"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// Assignment is all that a controller tells its replica. It arrives on standard input.
type Assignment struct {
	Config     site.Config
	Slot       int
	Secret     wire.Secret
	Dir        string
	Executable string
}

// Replica implements wire.Replica.
type Replica struct {
	Assignment
	command     []string
	directory   *trust.Directory
	checkpoints *checkpoint.Store
	log         *engine.Log
	transfer    checkpoint.Transfer
	pending     chan struct{}
	votingKey   wire.Key
	holder      *threshold.Holder
	archive     membership.Archive
	signed      struct {
		sync.Mutex
		message wire.Digest
		share   *threshold.Share
		partial wire.Partial
	}

	// Set before running is.
	runner  *service.Runner
	engine  *engine.Engine
	running atomic.Bool

	root wire.Digest // of the latest checkpoint; the engine's goroutine owns it

	mutex    sync.Mutex
	ledger   *ledger.Ledger
	pool     pool
	coin     coin
	followUp bool         // an epoch has just ended, and the next may be ready
	changed  await.Signal // a block was applied, or a request blamed
}

// Open prepares a replica whose service is started by the given command.
func Open(ctx context.Context, assignment Assignment, command []string) (replica *Replica, err error) {
	replica = &Replica{Assignment: assignment, command: command, pending: make(chan struct{}, 1),
		votingKey: assignment.Secret.Identity().Voting}
	if replica.holder, err = threshold.OpenHolder(filepath.Join(assignment.Dir, "shares"), assignment.Slot); err != nil {
		return nil, err
	}
	replica.directory = trust.Watch(ctx, &replica.Config, assignment.Secret.LinkKey())
	if replica.checkpoints, err = checkpoint.Open(assignment.Dir); err != nil {
		return nil, err
	}
	replica.log, err = engine.OpenLog(assignment.Dir)
	return replica, err
}

// Run recovers the state and takes part in the cluster until something fails. Calls go to the given front, which
// is the replica itself unless it is wrapped.
func (r *Replica) Run(ctx context.Context, front wire.Replica) error {
	if err := r.publishGenesis(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", r.directory.Host(r.Slot).ReplicaAddress)
	if err != nil {
		return err
	}
	server := link.NewServer(r.Secret.LinkKey(), r.knows)
	server.Shared = r.Config.IsClient
	link.Route(server, wire.OrderPath, r.knows, front.Order)
	link.Route(server, wire.SignPath, r.knows, front.Sign)
	link.Route(server, wire.ReadPath, r.Config.IsClient, front.Read)
	link.Route(server, wire.QueryPath, r.Config.IsClient, front.Query)
	link.Route(server, wire.StatusPath, r.directory.IsTrusted, front.Status)
	link.Route(server, membership.UpdatePath, r.directory.IsTrusted, r.archive.Answer)
	link.Route(server, wire.CheckpointsPath, r.directory.IsReplica, front.Checkpoints)
	link.Route(server, wire.ChunkPath, r.directory.IsReplica, front.Chunk)
	link.Route(server, wire.BlocksPath, r.directory.IsReplica, front.Blocks)

	failed := make(chan error, 5)
	// Peers are served first: after a full stop, each needs the others' word on the checkpoints.
	go func() { failed <- server.Serve(ctx, listener) }()
	go func() {
		if err := r.recover(ctx); err != nil {
			failed <- err
			return
		}
		r.running.Store(true)
		for _, task := range []func(context.Context) error{r.engine.Run, r.takePart, r.certify, r.toss} {
			go func() { failed <- task(ctx) }()
		}
	}()
	return <-failed
}

func (r *Replica) knows(key wire.Key) bool {
	return r.directory.IsTrusted(key) || r.directory.IsReplica(key) || r.archive.Latest().Knows(key)
}

// until tests the condition under the lock, now and after every change.
func (r *Replica) until(ctx context.Context, holds func() bool) error {
	return r.changed.Until(ctx, func() bool {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		return holds()
	})
}

func (r *Replica) stateDir() string { return filepath.Join(r.Dir, "state") }
