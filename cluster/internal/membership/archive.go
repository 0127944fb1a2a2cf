package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/wire"
)

// UpdatePath is answered by replicas and by every host's controller.
const UpdatePath wire.Path[Known, Update] = "/v1/members"

// Hold is how long an answer with no news is held back.
const Hold = 2 * time.Second

// Known is what the caller has.
type Known struct {
	Epoch uint64
	Wait  bool
}

// Update has no certificate if there is no news. It has the members only if the deltas do not reach back far enough.
type Update struct {
	Certificate *wire.Certificate
	Deltas      [][]byte // encoded, as a few bytes can decode to many and must be verified first
	Members     []Member
}

// Signed is a configuration with its proof, and the deltas that led to it.
type Signed struct {
	*Configuration
	Signature wire.GroupSignature
	Deltas    []Delta
}

// Certificate returns the part that says who has the seats.
func (s *Signed) Certificate() *wire.Certificate {
	return &wire.Certificate{Header: s.Header, Signature: s.Signature}
}

// Epoch is 0 for nil.
func (s *Signed) Epoch() uint64 {
	if s == nil {
		return 0
	}
	return s.Header.Epoch
}

// Knows includes the hosts that were removed lately, so that they can hear of it.
func (s *Signed) Knows(key wire.Key) bool {
	return s != nil && (s.WithKey(key) != nil || slices.ContainsFunc(s.Deltas, func(delta Delta) bool {
		return slices.ContainsFunc(delta.Removed, func(place wire.Place) bool { return place.Key == key })
	}))
}

// Since returns what leads here from an epoch.
func (s *Signed) Since(epoch uint64) Update {
	if epoch >= s.Epoch() {
		return Update{}
	}
	update := Update{Certificate: s.Certificate()}
	for _, delta := range s.deltasSince(epoch) {
		update.Deltas = append(update.Deltas, wire.Encode(delta))
	}
	if update.Deltas == nil {
		update.Members = s.Members
	}
	return update
}

// deltasSince returns nil if they do not reach back to that epoch.
func (s *Signed) deltasSince(epoch uint64) []Delta {
	if missed := s.Epoch() - epoch; epoch > 0 && missed <= uint64(len(s.Deltas)) {
		return s.Deltas[len(s.Deltas)-int(missed):]
	}
	return nil
}

// HandedOver tells whether a server that has left the ring since an earlier configuration is known not to have been
// given up as lost.
func (s *Signed) HandedOver(id wire.HostID, earlier *Signed) bool {
	deltas := s.deltasSince(earlier.Epoch())
	return len(deltas) > 0 && !earlier.Member(id).Lost && !slices.ContainsFunc(deltas, func(delta Delta) bool {
		return slices.ContainsFunc(delta.Changed, func(m Member) bool { return m.ID() == id && m.Lost })
	})
}

// Follow returns what an untrusted update makes of this configuration, which may be nil.
func (s *Signed) Follow(key wire.GroupKey, update Update) (*Signed, error) {
	certificate := update.Certificate
	if certificate.Epoch <= s.Epoch() {
		return nil, fmt.Errorf("the certificate of epoch %d is stale: epoch %d is known", certificate.Epoch, s.Epoch())
	}
	if err := threshold.VerifyCertificate(key, certificate); err != nil {
		return nil, err
	}
	next := &Signed{Configuration: &Configuration{Header: certificate.Header, Members: update.Members}, Signature: certificate.Signature}
	if s == nil || update.Members != nil {
		if digestOf(update.Members) != certificate.Members {
			return nil, errors.New("the list of members is not the one that the certificate names")
		}
		return next, nil
	}
	if chain(s.Header.History, update.Deltas...) != certificate.History {
		return nil, errors.New("the deltas are not the ones that the certificate names")
	}
	deltas := make([]Delta, len(update.Deltas))
	for index, encoded := range update.Deltas {
		var err error
		if deltas[index], err = wire.Decode[Delta](encoded); err != nil {
			return nil, err
		}
	}
	next.Members, next.Deltas = patch(s.Members, deltas...), keepLatest(slices.Concat(s.Deltas, deltas))
	return next, nil
}

// Archive holds the latest signed configuration that a process has. Its zero value is ready.
type Archive struct {
	Changed await.Signal
	latest  atomic.Pointer[Signed]
}

// Latest is nil at first.
func (a *Archive) Latest() *Signed { return a.latest.Load() }

// Install is for one goroutine.
func (a *Archive) Install(next *Signed) {
	a.latest.Store(next)
	a.Changed.Notify()
}

// Answer serves UpdatePath.
func (a *Archive) Answer(ctx context.Context, known Known) (Update, error) {
	if known.Wait {
		a.Changed.Within(ctx, Hold, func() bool { return a.Latest().Epoch() > known.Epoch })
	}
	return a.Latest().Since(known.Epoch), nil
}
