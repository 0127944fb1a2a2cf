package replica

import (
	"context"
	"errors"
	"time"

	"mvee/cluster/internal/service"
	"mvee/cluster/internal/wire"
)

var errRecovering = errors.New("it is recovering")

func (r *Replica) isCommand(batch *wire.Sealed) bool {
	_, isController := r.Config.ControllerSlot(batch.Sender)
	return isController
}

func (r *Replica) authenticate(batch *wire.Sealed) error {
	if !r.Config.MaySend(batch.Sender) {
		return errors.New("the batch's sender is not a client of this cluster")
	}
	return batch.Verify(r.Config.ID)
}

func (r *Replica) Order(ctx context.Context, sealed []byte) (outcome wire.Outcome, err error) {
	if !r.running.Load() {
		return outcome, errRecovering
	}
	batch, err := wire.Unseal(sealed)
	if err == nil {
		err = r.authenticate(batch)
	}
	if err == nil {
		err = r.submit(batch)
	}
	if err != nil {
		return outcome, err
	}
	waitErr := r.changed.Until(ctx, func() (settled bool) {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		outcome, settled, err = r.outcome(batch)
		return settled
	})
	return outcome, errors.Join(err, waitErr)
}

func (r *Replica) submit(batch *wire.Sealed) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if _, settled, _ := r.outcome(batch); settled {
		return nil
	}
	if err := r.ledger.Admits(batch, time.Now().UnixMilli()); err != nil {
		return err
	}
	defer r.signalPending()
	return r.pool.add(batch, r.isCommand(batch))
}

func (r *Replica) outcome(batch *wire.Sealed) (outcome wire.Outcome, settled bool, err error) {
	session := r.ledger.Sessions[batch.Origin]
	switch {
	case session != nil && session.Sequence == batch.Sequence && session.Dropped:
		return outcome, true, errors.New("the batch took effect, but its replies are no longer kept")
	case session != nil && session.Sequence == batch.Sequence:
		return wire.Outcome{Batch: session.Batch, Replies: session.Replies}, true, nil
	case session != nil && session.Sequence > batch.Sequence, batch.Deadline < r.ledger.Time:
		return outcome, true, r.ledger.Admits(batch, r.ledger.Time)
	}
	culprit := r.pool.culprit(batch)
	return wire.Outcome{Batch: batch.Digest, Harmful: true, Culprit: culprit}, culprit >= 0, nil
}

// Read first waits for every block that this replica has helped to commit. Any read quorum holds an honest replica
// that voted for the latest acknowledged block, so a quorum that agrees has missed no acknowledged write.
func (r *Replica) Read(ctx context.Context, requests [][]byte) ([][]byte, error) {
	if !r.running.Load() {
		return nil, errRecovering
	}
	if err := wire.CheckRequests(requests); err != nil {
		return nil, err
	}
	barrier := r.engine.Precommitted()
	var agreed int64
	var member bool
	err := r.changed.Until(ctx, func() bool {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		// Until it has seen its own admission, a wiped replica may lack a block that its old key voted for.
		agreed, member = r.ledger.Time, r.ledger.Roster.Members[r.Slot].Generation == r.Secret.Generation
		return r.ledger.Height >= barrier
	})
	if err != nil {
		return nil, err
	}
	if !member {
		return nil, errRecovering
	}
	return r.runner.Read(ctx, service.Job{Time: max(agreed, time.Now().UnixMilli()), Requests: requests})
}

func (r *Replica) Status(context.Context, struct{}) (wire.Status, error) {
	status := wire.Status{Running: r.running.Load(), Fetched: r.transfer.Fetched.Load(), Reused: r.transfer.Reused.Load()}
	if status.Running {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		status.Height, status.Roster, status.Alarms = r.ledger.Height, wire.Encode(r.ledger.Roster), r.runner.Alarms()
	}
	return status, nil
}

func (r *Replica) Checkpoints(context.Context, struct{}) ([]wire.Head, error) {
	return r.checkpoints.Heads()
}

func (r *Replica) Chunk(_ context.Context, digest wire.Digest) ([]byte, error) {
	return r.checkpoints.Get(digest)
}

func (r *Replica) Blocks(_ context.Context, wanted wire.BlockRange) (wire.BlockRun, error) {
	return r.log.Blocks(wanted)
}
