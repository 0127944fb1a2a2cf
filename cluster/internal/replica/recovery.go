package replica

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/engine"
	"mvee/cluster/internal/ledger"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const (
	serviceTimeout = 10 * time.Second
	surveyTimeout  = 2 * time.Second
	// Once one checkpoint is agreed, slower peers get this long to bring a newer one.
	surveyGrace = 50 * time.Millisecond
	retryPause  = 50 * time.Millisecond
)

var errNoCheckpoint = errors.New("too few replicas vouch for one checkpoint")

// publishGenesis gives the founding replicas the empty checkpoint to agree on.
func (r *Replica) publishGenesis() error {
	heads, err := r.checkpoints.Heads()
	if err != nil || len(heads) > 0 || r.Secret.Identity() != r.Config.Hosts[r.Slot].First {
		return err
	}
	if err := errors.Join(os.RemoveAll(r.stateDir()), os.Mkdir(r.stateDir(), 0o700)); err != nil {
		return err
	}
	root, err := r.checkpoints.Capture(wire.Encode(ledger.New(&r.Config)), r.stateDir())
	if err != nil {
		return err
	}
	return r.checkpoints.Publish(wire.Head{Version: checkpoint.FormatVersion, Root: root})
}

// recover is the same after a wipe, a crash and a clean stop: the disk only spares the fetching of what it still has.
func (r *Replica) recover(ctx context.Context) error {
	head, err := r.install(ctx)
	if err != nil {
		return err
	}
	r.root = head.Root
	var saved []byte
	r.runner, err = service.Start(service.Options{Command: r.command, Dir: r.stateDir(), Timeout: serviceTimeout,
		Restore: func() (err error) {
			saved, err = r.checkpoints.Restore(r.root, r.stateDir())
			return err
		}})
	if err != nil {
		return err
	}
	if r.ledger, err = ledger.Decode(saved); err != nil {
		return err
	}
	r.engine, err = engine.New(engine.Options{Slot: r.Slot, Secret: r.Secret, Directory: r.directory, Log: r.log,
		Application: application{r}, Pending: r.pending}, head)
	return err
}

// install tries until the store holds an agreed checkpoint, and the log its block.
func (r *Replica) install(ctx context.Context) (wire.Head, error) {
	var sources []checkpoint.Source
	for slot := range r.Config.Hosts {
		if slot != r.Slot {
			sources = append(sources, checkpoint.Source{Name: fmt.Sprint("replica ", slot),
				Get: func(ctx context.Context, digest wire.Digest) ([]byte, error) {
					return trust.Call(ctx, r.directory, slot, wire.ChunkPath, digest)
				}})
		}
	}
	for reported := time.Now(); ; {
		head, err := r.agreedHead(ctx)
		if err == nil {
			err = r.checkpoints.Fetch(ctx, head.Root, sources, &r.transfer)
		}
		if err == nil {
			err = r.log.Anchor(ctx, r.directory, head)
		}
		if err == nil {
			return head, r.checkpoints.Publish(head)
		}
		if time.Since(reported) > 10*time.Second {
			log.Print("still recovering: ", err)
			reported = time.Now()
		}
		if !await.Sleep(ctx, retryPause) {
			return head, ctx.Err()
		}
	}
}

// agreedHead returns the newest checkpoint that t+1 replicas offer, and so at least one honest one.
func (r *Replica) agreedHead(ctx context.Context) (best wire.Head, err error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	// An older checkpoint would cost the log, which may hold the last copies of acknowledged blocks.
	oldest := r.log.Base()
	if oldest == 1 {
		oldest = 0 // the first checkpoint has no block
	}
	offers := map[wire.Digest]map[int]bool{}
	answers := trust.CallAll(ctx, r.directory, wire.CheckpointsPath, struct{}{})
	err = errNoCheckpoint
	for range r.Config.Hosts {
		answer := <-answers
		for _, head := range answer.Response[:min(len(answer.Response), 16)] {
			name := wire.Hash(wire.Encode(head))
			if offers[name] == nil {
				offers[name] = map[int]bool{}
			}
			offers[name][answer.Slot] = true
			if len(offers[name]) > r.Config.Faults() && head.Height >= max(oldest, best.Height) {
				best, err = head, nil
				time.AfterFunc(surveyGrace, cancel)
			}
		}
	}
	return best, err
}
