package trust

import (
	"context"
	"errors"
	"fmt"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/wire"
)

const (
	// Freshness is how long a client goes by the group's word on its own members, counted from when it asked.
	Freshness     = 10 * time.Second
	renewal       = 3 * time.Second
	gatherTimeout = 2 * time.Second
)

// Gather returns the group's answer to a question, and its signature. If the key is not known yet, it is learned from
// t+1 replicas.
func (d *Directory) Gather(ctx context.Context, question wire.Question) ([]byte, wire.GroupSignature, error) {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	answers := each(d, func(slot int) (wire.Testimony, error) {
		return Ask(ctx, d.contacts[slot].Load(), wire.SignPath, question)
	})
	collectors := map[wire.GroupKey]*threshold.Collector{}
	problem := errors.New("their signatures do not agree")
	for range d.contacts {
		answer := <-answers
		if answer.Err != nil {
			problem = fmt.Errorf("replica %d: %w", answer.Slot, answer.Err)
		}
		if len(answer.Response.Commits) == 0 {
			continue
		}
		testimony, key := answer.Response, d.Known().Key
		if key == nil {
			key = &testimony.Commits[0]
		} else if *key != testimony.Commits[0] {
			problem = errors.New("they have another key than the one in group.json")
		}
		if collectors[*key] == nil {
			collectors[*key] = threshold.NewCollector(*key, d.Config.Faults())
		}
		if signature, made := collectors[*key].Add(answer.Slot, question.Message(testimony.Statement), testimony.Partial); made {
			d.Learn(key)
			return testimony.Statement, signature, nil
		}
	}
	return nil, wire.GroupSignature{}, fmt.Errorf("too few replicas sign for the group: %w", problem)
}

type lease struct {
	header  wire.Header
	expires time.Time
	problem error // from the latest attempt to renew
}

// Renew asks the group for its present header. The nonce keeps an old answer from being replayed, and hosts that have
// lost their seats have erased their shares.
func (d *Directory) Renew(ctx context.Context) (header wire.Header, err error) {
	statement, _, err := d.Gather(ctx, wire.Question{Topic: wire.OnLease, Subject: wire.Random()})
	if err == nil {
		header, err = wire.Decode[wire.Header](statement)
	}
	if _, seated := d.Seats(); err == nil && header.Seated != seated {
		err = fmt.Errorf("the lease is stale or early: it names the seats of epoch %d, not %d", header.Seated, seated)
	}
	return header, err
}

// KeepLease makes every later call to a replica depend on a lease.
func (d *Directory) KeepLease(ctx context.Context) *Directory {
	d.lease.Store(&lease{problem: errors.New("the group has not answered")})
	go func() {
		// With all controllers heard, the first attempt is likely to succeed.
		d.Changed.Within(ctx, retryPause, d.settled)
		for held := *d.lease.Load(); ctx.Err() == nil; {
			asked, pause := time.Now(), retryPause
			header, err := d.Renew(ctx)
			if held.problem = err; err == nil {
				held.header, held.expires, pause = header, asked.Add(Freshness), renewal
			}
			d.lease.Store(new(held))
			d.Changed.Notify()
			await.Sleep(ctx, pause)
		}
	}()
	return d
}

// Fresh returns the header of the lease, or why there is no lease. It returns neither if none is needed.
func (d *Directory) Fresh() (*wire.Header, error) {
	held := d.lease.Load()
	switch {
	case held == nil:
		return nil, nil
	// A suspended machine's monotonic clock stands still.
	case time.Now().Before(held.expires) && time.Now().Round(0).Before(held.expires):
		return &held.header, nil
	case held.problem == nil:
		return nil, errors.New("the lease from the group has ended")
	}
	return nil, fmt.Errorf("there is no lease from the group: %w", held.problem)
}
