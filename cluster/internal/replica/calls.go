package replica

import (
	"context"
	"errors"
	"time"

	"mvee/cluster/internal/ledger"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/wire"
)

var errRecovering = errors.New("it is recovering")

// authorise is repeated whenever a batch is used: a key that has lost its part must not pass for a client's.
func (r *Replica) authorise(batch *wire.Sealed) error {
	if !r.Config.IsClient(batch.Sender) && !r.ledger.Commands(&r.Config, batch.Sender) {
		return errors.New("the batch's sender is not a client, an administrator or a member of this cluster")
	}
	return nil
}

func (r *Replica) admits(batch *wire.Sealed, now int64) error {
	if err := r.authorise(batch); err != nil {
		return err
	}
	return r.ledger.Admits(&r.Config, batch, now)
}

// refusal is admits for the pool, where a batch may wait.
func (r *Replica) refusal(batch *wire.Sealed, now int64) error {
	if err := r.admits(batch, now); err != ledger.ErrLater {
		return err
	}
	return nil
}

func (r *Replica) Order(ctx context.Context, sealed []byte) (outcome wire.Outcome, err error) {
	if !r.running.Load() {
		return outcome, errRecovering
	}
	batch, err := wire.Unseal(sealed)
	if err == nil {
		err = batch.Verify(r.Config.ID)
	}
	if err == nil {
		err = r.submit(batch)
	}
	if err != nil {
		return outcome, err
	}
	waitErr := r.until(ctx, func() (settled bool) {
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
	if err := r.refusal(batch, time.Now().UnixMilli()); err != nil {
		return err
	}
	defer r.signalPending()
	return r.pool.add(batch, r.ledger.Urgent(&r.Config, batch.Sender))
}

func (r *Replica) outcome(batch *wire.Sealed) (outcome wire.Outcome, settled bool, err error) {
	session := r.ledger.Sessions[batch.Origin]
	switch {
	case session != nil && session.Sequence == batch.Sequence && session.Dropped:
		return outcome, true, errors.New("the batch took effect, but its replies are no longer kept")
	case session != nil && session.Sequence == batch.Sequence:
		return wire.Outcome{Batch: session.Batch, Replies: session.Replies}, true, nil
	case session != nil && session.Sequence > batch.Sequence, batch.Deadline < r.ledger.Time:
		return outcome, true, r.ledger.Admits(&r.Config, batch, r.ledger.Time)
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
	err := r.until(ctx, func() bool {
		// Until it has seen its own admission, a wiped replica may lack a block that its old key voted for.
		agreed, member = r.ledger.Time, r.ledger.Roster.Members[r.Slot].Key == r.votingKey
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
		status.Key = r.ledger.Keys.Key()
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
