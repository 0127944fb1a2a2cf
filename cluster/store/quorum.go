package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const (
	phaseTimeout = 30 * time.Second
	// A phase starts with the fewest servers that could end it, and asks the others after this long.
	hedgeDelay      = 20 * time.Millisecond
	chunkHedgeDelay = 200 * time.Millisecond
	slowPeriod      = 2 * time.Second
	retryPause      = 20 * time.Millisecond
	// Once a phase has ended, the slower servers get this long.
	stragglerGrace = time.Second
)

// phase is one round of calls to an object's owners.
type phase[T any] struct {
	id    ID
	first func(membership.Owners) int // how many to ask at once
	hedge time.Duration
	ask   func(ctx context.Context, server *trust.Contact, layout uint64) (T, error)
	// ended may settle for less than a quorum. It is nil if only a quorum will do.
	ended func(T) bool
}

// tally is the answers that ended a phase, all given under one layout.
type tally[T any] struct {
	owners  membership.Owners
	answers map[wire.HostID]T
}

func (t tally[T]) quorate(holds func(T) bool) bool {
	return t.owners.Quorate(func(id wire.HostID) bool {
		answer, answered := t.answers[id]
		return answered && holds(answer)
	})
}

var errNewLayout = errors.New("the ring has changed")

func (p phase[T]) run(caller context.Context, c *Client) (tally[T], error) {
	select {
	case c.operations <- struct{}{}:
		defer func() { <-c.operations }()
	case <-caller.Done():
		return tally[T]{}, caller.Err()
	}
	ctx, cancel := context.WithTimeout(caller, phaseTimeout)
	defer cancel()
	defer context.AfterFunc(c.lifetime, cancel)()
	for {
		configuration, err := c.configuration(ctx)
		var result tally[T]
		if err == nil {
			result, err = p.under(ctx, c, configuration.Configuration)
		}
		if err != nil && caller.Err() != nil {
			return result, caller.Err()
		}
		if err != errNewLayout {
			return result, err
		}
	}
}

type reply[T any] struct {
	from   int
	answer T
	err    error
}

func (p phase[T]) under(ctx context.Context, c *Client, configuration *membership.Configuration) (tally[T], error) {
	result := tally[T]{configuration.OwnersAt(membership.PositionOf(p.id)), map[wire.HostID]T{}}
	members, layout := result.owners.Servers(), configuration.Header.Layout
	servers, replies, over := c.serversOf(members), make(chan reply[T]), make(chan struct{})
	calls, endCalls := context.WithCancel(c.lifetime)
	defer time.AfterFunc(stragglerGrace, endCalls)
	defer close(over)

	waiting, asked := p.order(servers, len(result.owners.Old)), []int(nil)
	askMore := func(count int) {
		for _, index := range waiting[:min(count, len(waiting))] {
			c.calls.Add(1)
			go p.askUntilAnswered(calls, c, servers[index], layout, index, replies, over)
			waiting, asked = waiting[1:], append(asked, index)
		}
	}
	askMore(p.first(result.owners))
	hedge, problems := time.NewTimer(max(p.hedge, hedgeDelay)), map[wire.HostID]error{}
	defer hedge.Stop()
	for !result.quorate(func(T) bool { return true }) {
		changed := c.archive.Changed.Next()
		if c.archive.Latest().Header.Layout != layout {
			return result, errNewLayout
		}
		select {
		case got := <-replies:
			if id := members[got.from].ID(); got.err != nil {
				problems[id] = fmt.Errorf("host %d: %w", id, got.err)
				servers[got.from].slowUntil.Store(time.Now().Add(slowPeriod).UnixMilli())
			} else if result.answers[id] = got.answer; p.ended != nil && p.ended(got.answer) {
				return result, nil
			} else {
				delete(problems, id)
			}
			if got.err != nil || len(result.answers) == len(asked) && !result.quorate(func(T) bool { return true }) {
				askMore(len(servers))
			}
		case <-hedge.C:
			for _, index := range asked {
				if _, answered := result.answers[members[index].ID()]; !answered {
					servers[index].slowUntil.Store(time.Now().Add(slowPeriod).UnixMilli())
				}
			}
			askMore(len(servers))
		case <-changed:
		case <-ctx.Done():
			return result, errors.Join(append([]error{ErrUnavailable}, slices.Collect(maps.Values(problems))...)...)
		}
	}
	return result, nil
}

// order puts the old owners first, starting at one that depends on the object, and the slow ones last.
func (p phase[T]) order(servers []*server, old int) []int {
	var quick, slow []int
	old, now := min(old, len(servers)), time.Now().UnixMilli()
	for index := range servers {
		if index < old {
			index = (index + int(p.id[len(p.id)-1])) % old
		}
		if servers[index].slowUntil.Load() > now {
			slow = append(slow, index)
		} else {
			quick = append(quick, index)
		}
	}
	return append(quick, slow...)
}

func (p phase[T]) askUntilAnswered(ctx context.Context, c *Client, to *server, layout uint64, index int,
	replies chan<- reply[T], over <-chan struct{},
) {
	defer c.calls.Add(-1)
	c.changed.Until(ctx, to.Settled)
	for pause := retryPause; ; pause = min(2*pause, stragglerGrace) {
		changed := c.changed.Next()
		answer, err := p.ask(ctx, to.Contact, layout)
		select {
		case replies <- reply[T]{index, answer, err}:
		case <-over:
			return
		}
		if err == nil {
			return
		}
		select {
		case <-time.After(pause):
		case <-changed:
			pause = retryPause / 2 // a server with new keys is about to listen
		case <-over:
			return
		}
	}
}
