package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const (
	queryTimeout = time.Second
	// This often a query goes to every replica, to find the quickest. So a slow liar does not stay among those asked.
	raceInterval = 100 * time.Millisecond
	// The others are asked when the first ones take this much longer than the last race did.
	silenceGrace = 3 * time.Millisecond
	// Replicas that disagree or decline have usually caught up after this long.
	requeryPause = 2 * time.Millisecond
)

// ErrNoAgreement means that no t+1 replicas gave the same reply to a query in time.
var ErrNoAgreement = errors.New("too few replicas agree")

// Querier asks as few replicas as it can. It serves one goroutine at a time.
type Querier struct {
	ask   func(ctx context.Context, slot int, request []byte) []byte // nil for no reply
	shape func() (replicas, faults int)
	best  []int // the slots that agreed first last time
	raced time.Time
	pace  time.Duration // of the last race
}

// Querier returns a new one.
func (c *Client) Querier() *Querier {
	return &Querier{
		shape: func() (int, int) { return len(c.directory.Config.Hosts), c.directory.Config.Faults() },
		ask: func(ctx context.Context, slot int, request []byte) []byte {
			if replies, _ := trust.Call(ctx, c.directory, slot, wire.QueryPath, [][]byte{request}); len(replies) == 1 {
				return replies[0]
			}
			return nil
		},
	}
}

// Query returns a reply of the service's read handler that t+1 replicas give, and so at least one honest one.
//
// That is all it promises. The honest replica may lag, or hold a block that is never committed. So the request must
// name the state that it needs, and the service must decline without it. A query is never ordered.
func (q *Querier) Query(ctx context.Context, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	for patience := q.pace + silenceGrace; ; patience = min(2*patience, queryTimeout/4) {
		if reply := q.vote(ctx, request, patience); reply != nil {
			return reply, nil
		}
		if !await.Sleep(ctx, requeryPause) {
			return nil, ErrNoAgreement
		}
	}
}

// vote asks each replica at most once, and returns nil without agreement.
func (q *Querier) vote(ctx context.Context, request []byte, patience time.Duration) []byte {
	replicas, faults := q.shape()
	answers := make(chan trust.Answer[[]byte], replicas)
	var asked []int
	ask := func(slot int) {
		if slot < replicas && !slices.Contains(asked, slot) {
			asked = append(asked, slot)
			go func() { answers <- trust.Answer[[]byte]{Slot: slot, Response: q.ask(ctx, slot, request)} }()
		}
	}
	askAll := func() {
		for slot := range replicas {
			ask(slot)
		}
	}
	started := time.Now()
	for _, slot := range q.best {
		ask(slot)
	}
	racing := len(asked) <= faults || started.Sub(q.raced) > raceInterval
	if racing {
		askAll()
	}
	silence := time.NewTimer(patience)
	defer silence.Stop()

	voters := map[string][]int{}
	for heard := 0; heard < len(asked); {
		select {
		case <-ctx.Done():
			return nil
		case <-silence.C:
			if len(asked) == replicas && heard >= replicas-faults-1 {
				return nil // the silent ones may never answer, and the others may agree by now
			}
			askAll()
			silence.Reset(patience)
		case answer := <-answers:
			heard++
			if answer.Response != nil {
				agreeing := append(voters[string(answer.Response)], answer.Slot)
				if len(agreeing) > faults {
					if q.best = agreeing; racing {
						q.raced, q.pace = time.Now(), time.Since(started)
					}
					return answer.Response
				}
				voters[string(answer.Response)] = agreeing
			}
			if answer.Response == nil || len(voters) > 1 {
				askAll()
			}
		}
	}
	return nil
}
