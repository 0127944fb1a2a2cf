package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const (
	retryPause = 100 * time.Millisecond
	// Once a vote is won, the slower replicas get this long to answer, which is cheaper than resetting their streams.
	stragglerGrace = time.Second
)

// session numbers its batches, and the replicas let each number take effect once. So it can resend freely.
type session struct {
	*Client
	id       [16]byte
	sequence uint64
	deadline time.Time // of the latest batch
}

type operation struct {
	request []byte
	result  *Result
}

func newSession(client *Client) *session {
	session := &session{Client: client}
	rand.Read(session.id[:])
	return session
}

func (s *session) order(calls []*call) {
	var pending []operation
	for _, call := range calls {
		call.results = make([]Result, len(call.requests))
		for index, request := range call.requests {
			pending = append(pending, operation{request, &call.results[index]})
		}
	}
	for len(pending) > 0 {
		var room budget
		count := 0
		for count < len(pending) && room.take(pending[count].request) {
			count++
		}
		if err := s.orderBatch(pending[:count]); err != nil {
			for _, failed := range pending {
				failed.result.Err = err
			}
		}
		pending = slices.DeleteFunc(pending, func(o operation) bool { return o.result.Reply != nil || o.result.Err != nil })
	}
}

// version is a batch less the requests that were found harmful. All versions have one sequence number, so at most
// one takes effect. Even an empty one is ordered, to shut the others out.
type version struct{ sent, withdrawn []operation }

// orderBatch settles at least the first operation, unless it fails.
func (s *session) orderBatch(operations []operation) error {
	s.sequence++
	s.deadline = time.Now().Add(wire.BatchLifetime)
	ctx, cancel := context.WithDeadline(s.lifetime, s.deadline)
	defer time.AfterFunc(stragglerGrace, cancel)

	versions := map[wire.Digest]version{}
	for current := (version{sent: operations}); ; {
		batch := wire.Batch{Session: s.id, Sequence: s.sequence, Deadline: s.deadline.UnixMilli()}
		for _, operation := range current.sent {
			batch.Requests = append(batch.Requests, operation.request)
		}
		sealed := wire.Seal(s.directory.Config.ID, s.key, batch)
		versions[sealed.Digest] = current
		outcome, err := s.vote(ctx, sealed)
		if err != nil {
			return err
		}
		if outcome.Harmful && outcome.Culprit >= 0 && outcome.Culprit < len(current.sent) {
			current = current.without(outcome.Culprit)
			continue
		}
		ordered, known := versions[outcome.Batch]
		if !known || outcome.Harmful || len(outcome.Replies) > len(ordered.sent) {
			return fmt.Errorf("%w: more replicas are faulty than the cluster tolerates", ErrUnknown)
		}
		ordered.settle(outcome.Replies)
		return nil
	}
}

// without also withdraws the copies of the culprit, which would each cost another vote.
func (v version) without(culprit int) version {
	next := version{withdrawn: slices.Clone(v.withdrawn)}
	for _, operation := range v.sent {
		if string(operation.request) == string(v.sent[culprit].request) {
			next.withdrawn = append(next.withdrawn, operation)
		} else {
			next.sent = append(next.sent, operation)
		}
	}
	return next
}

func (v version) settle(replies [][]byte) {
	for index, reply := range replies {
		v.sent[index].result.Reply = reply
	}
	for _, operation := range v.withdrawn {
		operation.result.Err = ErrHarmful
	}
}

// vote returns the first outcome that t+1 replicas give, so that an honest one has given it.
func (s *session) vote(ctx context.Context, batch *wire.Sealed) (wire.Outcome, error) {
	config := s.directory.Config
	answers, decided := make(chan trust.Answer[wire.Outcome]), make(chan struct{})
	defer close(decided)
	for slot := range config.Hosts {
		go s.askUntilOrdered(ctx, slot, batch, answers, decided)
	}
	votes, problems := map[int]wire.Outcome{}, make([]error, len(config.Hosts))
	for {
		select {
		case <-ctx.Done():
			return wire.Outcome{}, errors.Join(append([]error{ErrUnknown}, problems...)...)
		case answer := <-answers:
			if answer.Err != nil {
				problems[answer.Slot] = answer.Err
				continue
			}
			votes[answer.Slot] = answer.Response
			agreeing := 0
			for _, vote := range votes {
				if sameOutcome(vote, answer.Response) {
					agreeing++
				}
			}
			if agreeing > config.Faults() {
				return answer.Response, nil
			}
		}
	}
}

func (s *session) askUntilOrdered(ctx context.Context, slot int, batch *wire.Sealed,
	answers chan<- trust.Answer[wire.Outcome], decided <-chan struct{},
) {
	for {
		changed := s.directory.Changed.Next()
		outcome, err := trust.Call(ctx, s.directory, slot, wire.OrderPath, batch.Bytes)
		select {
		case answers <- trust.Answer[wire.Outcome]{Slot: slot, Response: outcome, Err: err}:
		case <-decided:
			return
		}
		if err == nil && !outcome.Harmful {
			return
		}
		select {
		case <-changed: // a new key or lease may have removed the cause
		case <-time.After(retryPause):
		case <-decided:
			return
		}
	}
}

func sameOutcome(a, b wire.Outcome) bool {
	return a.Batch == b.Batch && a.Harmful == b.Harmful && a.Culprit == b.Culprit && sameReplies(a.Replies, b.Replies)
}

// sameReplies tells an empty reply from a declined one.
func sameReplies(a, b [][]byte) bool {
	return slices.EqualFunc(a, b, func(x, y []byte) bool { return (x == nil) == (y == nil) && string(x) == string(y) })
}
