package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/await"
	"mvee/cluster/internal/ledger"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/wire"
)

// A replica that has decided no block for this long may have missed an epoch, and gives no lease.
const maxLag = 10 * time.Second

// Sign gives this replica's part of the group's answer.
func (r *Replica) Sign(ctx context.Context, question wire.Question) (testimony wire.Testimony, err error) {
	if !r.running.Load() {
		return testimony, errRecovering
	}
	if err := r.until(ctx, func() bool { return r.ledger.Height >= question.Height }); err != nil {
		return testimony, err
	}
	share := r.holder.Share()
	if share == nil {
		return testimony, errors.New("it has no share of the group's key yet")
	}
	if testimony.Statement, err = r.statement(question); err != nil {
		return testimony, err
	}
	message := question.Message(testimony.Statement)
	// Every replica asks for each coin and each certificate.
	r.signed.Lock()
	defer r.signed.Unlock()
	if r.signed.message != message || r.signed.share != share {
		r.signed.message, r.signed.share, r.signed.partial = message, share, share.Sign(message)
	}
	testimony.Partial = r.signed.partial
	return testimony, nil
}

func (r *Replica) statement(question wire.Question) ([]byte, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch question.Topic {
	case wire.OnCoin:
		return nil, nil
	case wire.OnReceipt:
		if session := r.ledger.Sessions[question.Subject]; session != nil && !session.Dropped {
			return wire.ReceiptStatement(session.Batch, session.Replies), nil
		}
		return nil, errors.New("it holds no replies for this session")
	case wire.OnLease, wire.OnConfiguration:
		if lag := time.Since(time.UnixMilli(r.ledger.Time)); lag > maxLag || r.ledger.Members == nil {
			return nil, fmt.Errorf("the group has decided nothing for %v", lag.Round(time.Second))
		}
		return wire.Encode(r.ledger.Members.Current.Header), nil
	}
	return nil, fmt.Errorf("there is no topic %d", question.Topic)
}

// takePart orders this replica's steps in each resharing, and its strikes.
func (r *Replica) takePart(ctx context.Context) error {
	group := client.OfReplica(ctx, r.directory, r.Secret.VotingKey())
	for ctx.Err() == nil {
		changed := r.changed.Next()
		command, err := r.nextCommand()
		if err != nil {
			return err
		}
		if command != nil {
			group.Execute(ctx, wire.Encode(command)) // the ledger will show what came of it
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (r *Replica) nextCommand() (*ledger.Command, error) {
	r.mutex.Lock()
	voters, now, strike := r.ledger.Roster.VotingKeys(), r.ledger.Time, r.nextStrike()
	var keys threshold.State
	if r.ledger.Keys != nil {
		keys = *r.ledger.Keys
	}
	r.mutex.Unlock()
	r.directory.Learn(keys.Key())
	step, err := r.holder.Step(keys, voters, now)
	switch {
	case err != nil || voters[r.Slot] != r.votingKey:
		return nil, err
	case step != nil:
		return &ledger.Command{Keys: step}, nil
	case strike != nil:
		return &ledger.Command{Strike: strike}, nil
	}
	return nil, nil
}

func (r *Replica) nextStrike() *wire.Digest {
	if len(r.ledger.Draws) == 0 || len(r.pool.harmful) == 0 {
		return nil
	}
	draw := r.ledger.Draws[0]
	for index, batch := range draw.Batches() {
		if r.pool.culprit(batch) >= 0 && !slices.Contains(draw.Entries[index].Strikes, r.Slot) {
			return &batch.Digest
		}
	}
	return nil
}

// certify gets the group's signature on each new configuration, for the controllers to take.
func (r *Replica) certify(ctx context.Context) error {
	for {
		var next membership.Signed
		err := r.until(ctx, func() bool {
			if members := r.ledger.Members; members != nil {
				next = membership.Signed{Configuration: members.Current, Deltas: members.Deltas}
			}
			return next.Configuration != nil && next.Epoch() > r.archive.Latest().Epoch()
		})
		if err != nil {
			return err
		}
		statement, signature, err := r.directory.Gather(ctx, wire.Question{Topic: wire.OnConfiguration})
		if next.Signature = signature; err != nil || string(statement) != string(wire.Encode(next.Header)) {
			await.Sleep(ctx, retryPause)
			continue
		}
		r.directory.Hear(next.Certificate())
		r.archive.Install(&next)
	}
}

// toss gets the coin of the oldest draw.
func (r *Replica) toss(ctx context.Context) error {
	for {
		var question wire.Question
		err := r.until(ctx, func() bool {
			if len(r.ledger.Draws) == 0 || r.coin.height == r.ledger.Draws[0].Height {
				return false
			}
			question = r.ledger.Draws[0].Question()
			return true
		})
		if err != nil {
			return err
		}
		_, signature, err := r.directory.Gather(ctx, question)
		if err != nil {
			await.Sleep(ctx, retryPause)
			continue
		}
		r.mutex.Lock()
		r.coin = coin{question.Height, signature}
		r.signalPending()
		r.mutex.Unlock()
	}
}

type coin struct {
	height    int64
	signature wire.GroupSignature
}

// readyCoin returns the coin that the next block should bring, or nil.
func (r *Replica) readyCoin() []byte {
	if len(r.ledger.Draws) == 0 || r.coin.height != r.ledger.Draws[0].Height {
		return nil
	}
	harmful := func(batch *wire.Sealed) bool { return r.pool.culprit(batch) >= 0 }
	if len(r.pool.harmful) > 0 && slices.ContainsFunc(r.ledger.Draws[0].Batches(), harmful) {
		return nil
	}
	return slices.Clone(r.coin.signature[:])
}

func (r *Replica) checkCoin(signature wire.GroupSignature) error {
	draw, key := r.ledger.Draws[0], r.ledger.Keys.Key()
	switch {
	case r.coin == coin{draw.Height, signature}:
		return nil
	case key == nil:
		return errors.New("it brings a coin before there is a key")
	}
	return threshold.Verify(*key, draw.Question().Message(nil), signature)
}
