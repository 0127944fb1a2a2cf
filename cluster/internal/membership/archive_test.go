package membership

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	//lint:ignore SA1019 It is deprecated as all of BLS is not post-quantum, and stands here for any other implementation.
	"github.com/cloudflare/circl/sign/bls"

	"mvee/cluster/internal/wire"
)

func signer(seed byte) (wire.GroupKey, func(*State) *Signed) {
	private, _ := bls.KeyGen[bls.KeyG2SigG1](slices.Repeat([]byte{seed}, 32), nil, nil)
	public, _ := private.PublicKey().MarshalBinary()
	return wire.GroupKey(public), func(state *State) *Signed {
		message := wire.Question{Topic: wire.OnConfiguration}.Message(wire.Encode(state.Current.Header))
		return &Signed{state.Current, wire.GroupSignature(bls.Sign(private, message[:])), state.Deltas}
	}
}

func sent(update Update) Update {
	received, _ := wire.Decode[Update](wire.Encode(update))
	return received
}

func TestDeltasLeadToTheSameMembersAsTheWholeList(t *testing.T) {
	key, sign := signer(1)
	w := newWorld(t, 20)
	first, err := (*Signed)(nil).Follow(key, sent(sign(w.State).Since(0)))
	if err != nil {
		t.Fatal(err)
	}
	relay := first
	for round := range 40 {
		w.expect("", admin, w.addition(1))
		w.expect("", admin, removal(false, wire.HostID(6+round)))
		w.run(6)
		update := sent(sign(w.State).Since(relay.Epoch()))
		if relay, err = relay.Follow(key, update); err != nil || update.Members != nil || !slices.Equal(relay.Members, w.Current.Members) {
			t.Fatal("the deltas did not lead there: ", err)
		}
		if !relay.Knows(keyOf(wire.HostID(6 + round))) {
			t.Fatal("a removed host cannot hear of it")
		}
	}
	update := sent(relay.Since(first.Epoch()))
	if late, err := first.Follow(key, update); err != nil || update.Deltas != nil || !slices.Equal(late.Members, w.Current.Members) {
		t.Error("a host that was away for long did not get the whole list: ", err)
	}
	if relay.Knows(keyOf(6)) {
		t.Error("a host that was removed long ago is still known")
	}
}

func TestFalseUpdatesAreRefusedWithTheirReason(t *testing.T) {
	key, sign := signer(1)
	_, forge := signer(2)
	w := newWorld(t, 4)
	known := sign(w.State)
	w.expect("", admin, w.addition(1))
	w.run(3)
	altered := func(since uint64, change func(*Update)) Update {
		update := sent(sign(w.State).Since(since))
		change(&update)
		return update
	}
	for _, test := range []struct {
		reason string
		update Update
	}{
		{"is stale", known.Since(0)},
		{"is forged", forge(w.State).Since(0)},
		{"is forged", altered(0, func(u *Update) { u.Certificate.Seats[0].Key[0]++ })},
		{"list of members is not", altered(0, func(u *Update) { u.Members[6].Place.Address = "elsewhere:1" })},
		{"deltas are not", altered(known.Epoch(), func(u *Update) { u.Deltas[0][20]++ })},
		{"deltas are not", altered(known.Epoch(), func(u *Update) { u.Deltas = u.Deltas[1:] })},
	} {
		if _, err := known.Follow(key, test.update); !strings.Contains(fmt.Sprint(err), test.reason) {
			t.Errorf("expected %q, got %v", test.reason, err)
		}
	}
}

func TestOnlyAHandoverThatEndedInGoodOrderCounts(t *testing.T) {
	_, sign := signer(1)
	for _, lost := range []bool{false, true} {
		w := newWorld(t, 5)
		w.expect("", admin, removal(false, 6))
		w.block()
		leaving := sign(w.State)
		w.expect("", admin, removal(lost, 6))
		w.block()
		w.run(3)
		if signed := sign(w.State); signed.Member(6) != nil || signed.HandedOver(6, leaving) == lost || signed.HandedOver(6, nil) {
			t.Error("wrong for a server whose loss is ", lost)
		}
	}
}
