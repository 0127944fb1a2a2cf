package membership

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"mvee/cluster/internal/wire"
)

func TestFalseCommandsAreRefusedWithTheirReason(t *testing.T) {
	w := newWorld(t, 4)
	once, server := w.addition(1), keyOf(6)
	w.expect("only an administrator", server, once)
	w.expect("only an administrator", keyOf(0), removal(false, 6))
	w.expect("needs 4 running servers", admin, removal(false, 6))
	w.expect("take over a replica", admin, removal(false, 0, 1, 2, 3, 4))
	w.expect("not a member", admin, removal(false, 99))
	w.expect("not a member", wire.Key{1}, Command{Ready: true})
	w.expect("is stale", server, Command{Handed: 1})
	w.expect("is stale", keyOf(0), Command{Report: &Report{At: w.now.Add(-time.Minute).UnixMilli()}})
	w.expect("probes nobody", server, Command{Report: &Report{At: w.now.UnixMilli()}})
	for reason, place := range map[string]wire.Place{
		"already has the key": {ID: 10, Key: server, Address: "new:1"},
		"already at":          {ID: 10, Address: "host6:7400"},
		"HOST:PORT":           {ID: 10, Address: "\x1b[2J:1"},
	} {
		w.expect(reason, admin, Command{Add: []wire.Place{place}})
	}
	w.expect("", admin, once)
	w.expect("stale or replayed", admin, once)
	w.run(5)
	w.expect("", admin, removal(false, 10))
	w.run(5)
	w.expect("stale or replayed", admin, once)
	w.expectServing(4)
}

func TestEvictionTakesTwoProbersAndTheWholeDelay(t *testing.T) {
	w := newWorld(t, 6)
	w.prober(0).Probe = func(context.Context, wire.Place) error { return errors.New("a false accusation") }
	for range 3 {
		w.down[7] = true
		w.run(4)
		w.down[7] = false
		w.run(1)
	}
	w.run(10)
	w.expectServing(6)
	w.down[7] = true
	w.run(10)
	if w.expectServing(5); w.Current.Member(7) != nil {
		t.Error("host 7 is still a member")
	}
}

func TestProbersThatWereCutOffAccuseNobody(t *testing.T) {
	w := newWorld(t, 6)
	for id := range wire.HostID(2) {
		w.prober(id).Probe = func(context.Context, wire.Place) error { return errors.New("cut off") }
		w.prober(id).InTouch = func(context.Context) bool { return false }
	}
	w.run(20)
	w.expectServing(6)
}

func TestTheLastGroupAndServersThatNeverStartedStay(t *testing.T) {
	w := newWorld(t, 4)
	w.down[6], w.down[10] = true, true
	w.expect("", admin, w.addition(1))
	w.run(20)
	if w.expectServing(4); w.count(Waiting) != 1 {
		t.Fatal("the server that has not started was dropped")
	}
	w.down[10] = false
	w.run(5)
	if w.expectServing(4); w.Current.Member(6) != nil {
		t.Error("the dead server was not replaced")
	}
}

func TestAMoveWaitsForAQuorumOfItsNewOwners(t *testing.T) {
	w := newWorld(t, 4)
	w.idle[6], w.idle[7] = true, true
	w.expect("", admin, w.addition(1))
	w.run(10)
	if w.count(Joining) != 1 {
		t.Fatal("the move did not wait")
	}
	w.idle[7] = false
	w.run(2)
	w.expectServing(5)
}

func TestAGroupWithoutAQuorumHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, 30)
	stuck, single := w.neighbours(0)[:2], w.neighbours(1 << 63)[0]
	w.down[stuck[0]], w.down[stuck[1]], w.down[single] = true, true, true
	w.run(15)
	if w.expectServing(29); w.Current.Member(single) != nil {
		t.Fatal("the lone dead server was not evicted")
	}
	epoch := w.Current.Header.Epoch
	if w.run(5); w.Current.Header.Epoch != epoch {
		t.Error("epochs go on with nothing to change")
	}
	w.expect("", admin, removal(true, stuck...))
	w.run(5)
	w.expectServing(27)
}

func TestJoinersThatDieTogetherAreCalledOff(t *testing.T) {
	w := newWorld(t, 4)
	w.expect("", admin, w.addition(8))
	w.run(2)
	for id := wire.HostID(10); id < 18; id++ {
		w.down[id] = true
	}
	if w.count(Joining) != 8 {
		t.Fatal("the move has not begun")
	}
	w.run(10)
	if w.expectServing(4); len(w.Current.Members) != 10 {
		t.Error("the dead servers are still members")
	}
}

func TestSeatsMoveFromRemovedAndDeadHosts(t *testing.T) {
	w := newWorld(t, 7)
	w.expect("", admin, removal(false, 0, 1, 2, 3, 4))
	w.down[5] = true
	w.run(10)
	holders := set{}
	for _, seat := range w.Current.Header.Seats {
		holders[seat.ID] = true
	}
	if len(w.Current.Members) != 7 || len(holders) != 6 || sortedKeys(holders)[0] < 6 {
		t.Errorf("the seats are %v, of %d members", sortedKeys(holders), len(w.Current.Members))
	}
}

func TestASeatMovesOnFromADeadServerThatWasOnlyWaiting(t *testing.T) {
	w := newWorld(t, 2)
	w.expect("", admin, removal(false, 3))
	w.run(3)
	heir := w.Current.Header.Seats[3].ID
	w.down[heir] = true
	if w.run(10); heir < 6 || w.Current.Member(heir) != nil {
		t.Errorf("the seats are %v", w.Current.Header.Seats)
	}
}

func TestTheLargestStateSurvivesACheckpoint(t *testing.T) {
	state := State{Handed: set{}}
	for id := range wire.HostID(maxListBytes / memberBytes) {
		state.Handed[id] = true
	}
	if _, err := wire.Decode[State](wire.Encode(state)); err != nil {
		t.Error(err)
	}
}

func TestCommitteesTakeOverTheProbing(t *testing.T) {
	w := newWorld(t, 150)
	if len(w.Current.Header.Committees) != 3 {
		t.Fatal("the committees are ", w.Current.Header.Committees)
	}
	if load := len(w.Current.Targets(0)); load > w.config.ProbeLoad+6 {
		t.Errorf("the group probes %d members", load)
	}
	prober := w.Current.Header.Committees[0][0]
	target := w.Current.Targets(prober)[20].ID
	if w.Current.Probes(0, target) {
		t.Fatal("the group probes a committee's target")
	}
	w.down[target] = true
	w.run(10)
	w.down[prober] = true
	w.run(10)
	if w.expectServing(148); slices.Contains(w.Current.Header.Committees[0], prober) || len(w.Current.Header.Committees[0]) != 4 {
		t.Error("the committee is ", w.Current.Header.Committees[0])
	}
}

func TestEveryMemberIsAFewStepsFromASeat(t *testing.T) {
	w := newWorld(t, 4)
	w.expect("", admin, w.addition(5000))
	w.now = w.now.Add(time.Second)
	w.block()
	for _, member := range w.Current.Members {
		for id, steps := member.ID(), 0; w.Current.Seat(id) < 0; id, steps = w.Current.Parent(id).ID, steps+1 {
			if steps == 3 {
				t.Fatal("too far from a seat: host ", member.ID())
			}
		}
	}
}

// Between two epochs, each position keeps a group that took part in every operation of the first.
func TestRandomChurnNeverSkipsAHandover(t *testing.T) {
	for seed := range uint64(20) {
		w, random := newWorld(t, 4+int(seed)), rand.New(rand.NewPCG(seed, 1))
		for range 80 {
			someone := w.Current.Members[random.IntN(len(w.Current.Members))].ID()
			switch random.IntN(6) {
			case 0:
				w.apply(admin, w.addition(1+random.IntN(3)))
			case 1:
				w.apply(admin, removal(false, someone))
			case 2:
				w.down[someone] = !w.down[someone]
			case 3:
				w.idle[someone] = !w.idle[someone]
			}
			before := w.Current
			w.run(1)
			w.checkSuccession(before)
		}
	}
}

func (w *world) checkSuccession(before *Configuration) {
	same := func(a, b Group) bool {
		return slices.EqualFunc(a, b, func(x, y *Member) bool { return x.ID() == y.ID() })
	}
	next, relaid := uint64(0), w.Current.Header.Layout != before.Header.Layout
	for arc := range w.Current.Arcs() {
		if arc.First != next || len(arc.Old) != 4 || len(arc.New) != 4 {
			w.t.Fatalf("a gap, or a short group: %+v", arc)
		}
		next = arc.Last + 1
		for _, position := range []uint64{arc.First, arc.Last} {
			was := before.OwnersAt(position)
			handed := was.New.Quorate(func(id wire.HostID) bool { return w.handed[id] == before.Header.Layout })
			if !same(arc.Old, was.Old) && !(same(arc.Old, was.New) && handed) || !relaid && !same(arc.New, was.New) {
				w.t.Fatalf("position %x went from %v to %v", position, was, arc.Owners)
			}
		}
	}
	if next-1 != math.MaxUint64 {
		w.t.Fatal("the arcs end early")
	}
}

func FuzzCommand(f *testing.F) {
	f.Add(wire.Encode(removal(true, 6, 0)), true)
	f.Add(wire.Encode(Command{Add: []wire.Place{{ID: 11, Address: "[::1]:1"}}}), true)
	f.Add(wire.Encode(Command{Report: &Report{1<<40 + 5000, []wire.HostID{7, 99}}}), false)
	f.Fuzz(func(t *testing.T, data []byte, asAdmin bool) {
		w := newWorld(t, 5)
		command, _ := wire.Decode[Command](data)
		w.apply(map[bool]wire.Key{true: admin, false: keyOf(0)}[asAdmin], command)
		for range 4 {
			before := w.Current
			w.run(1)
			w.checkSuccession(before)
		}
	})
}
