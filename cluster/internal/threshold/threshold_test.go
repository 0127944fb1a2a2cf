package threshold

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	//lint:ignore SA1019 It is deprecated as all of BLS is not post-quantum, and stands here for any other implementation.
	"github.com/cloudflare/circl/sign/bls"

	"mvee/cluster/internal/wire"
)

var message = wire.Hash([]byte("a message"))

// group plays the replicas and their log.
type group struct {
	t       *testing.T
	dir     string
	state   State
	voters  Voters
	holders []*Holder
	now     int64
	random  *rand.Rand
	// tamper sees each command before it is ordered, and returns false to lose it.
	tamper func(slot int, command *Command) bool
}

func newGroup(t *testing.T, size int) *group {
	g := &group{t: t, dir: t.TempDir(), voters: make(Voters, size), holders: make([]*Holder, size),
		random: rand.New(rand.NewPCG(1, uint64(size)))}
	for slot := range size {
		g.refresh(slot)
	}
	return g
}

func (g *group) refresh(slot int) {
	g.voters = slices.Clone(g.voters)
	g.voters[slot] = wire.Key(wire.Random())
	g.restart(slot)
}

func (g *group) restart(slot int) {
	var err error
	if g.holders[slot], err = OpenHolder(filepath.Join(g.dir, g.voters[slot].String()), slot); err != nil {
		g.t.Fatal(err)
	}
}

// block returns how many commands were sent.
func (g *group) block() (sent int) {
	seen := g.state
	for _, slot := range g.random.Perm(len(g.holders)) {
		command, err := g.holders[slot].Step(seen, g.voters, g.now)
		if err != nil {
			g.t.Fatal(err)
		}
		if command != nil && (g.tamper == nil || g.tamper(slot, command)) {
			g.state.Apply(slot, *command, g.voters, g.now)
			sent++
		}
	}
	g.now += 400
	g.state.Advance(g.now)
	// Every state must survive a checkpoint.
	g.state, _ = wire.Decode[State](wire.Encode(g.state))
	return sent
}

func (g *group) settle() wire.GroupKey {
	g.t.Helper()
	for range 200 {
		if g.block() == 0 && g.state.Open == nil && !g.state.Due(g.voters) {
			return *g.state.Key()
		}
	}
	g.t.Fatalf("no sharing was adopted: %+v", g.state.Open)
	panic(nil)
}

func (g *group) sign(shares map[int]*Share) (signature wire.GroupSignature, made bool) {
	collector := NewCollector(*g.state.Key(), g.voters.faults())
	for slot, own := range shares {
		if signature, made = collector.Add(slot, message, own.Sign(message)); made {
			break
		}
	}
	return signature, made
}

func (g *group) shares(slots ...int) map[int]*Share {
	shares := map[int]*Share{}
	for _, slot := range slots {
		if shares[slot] = g.holders[slot].Share(); shares[slot] == nil {
			g.t.Fatal("there is no share in slot ", slot)
		}
	}
	return shares
}

func TestTheKeyOutlivesEveryReplicaAndAnyQuorumGivesOneSignature(t *testing.T) {
	for _, size := range []int{6, 9} {
		g := newGroup(t, size)
		key, needed := g.settle(), g.voters.faults()+1
		first, _ := g.sign(g.shares(g.random.Perm(size)[:needed]...))
		standard := new(bls.PublicKey[bls.KeyG2SigG1])
		if standard.UnmarshalBinary(key[:]) != nil || !bls.Verify(standard, message[:], first[:]) {
			t.Fatal("a standard library does not accept the signature")
		}
		for slot := range size {
			g.refresh(slot)
			if g.settle() != key {
				t.Fatal("the key has changed")
			}
			signers := g.random.Perm(size)[:needed]
			if signature, _ := g.sign(g.shares(signers...)); signature != first {
				t.Fatal("the signature differs from slots ", signers)
			}
			if _, made := g.sign(g.shares(signers[1:]...)); made {
				t.Fatal("t replicas could sign")
			}
		}
	}
}

func TestOldSharesAreUselessAndErased(t *testing.T) {
	g := newGroup(t, 6)
	g.settle()
	stolen := *g.holders[0].Share()
	g.refresh(0)
	g.settle()
	mixed := g.shares(1)
	stolen.Commits, mixed[0] = mixed[1].Commits, &stolen
	if _, made := g.sign(mixed); made {
		t.Error("shares of two rounds made a signature")
	}
	if seeds := g.holders[1].seeds; len(seeds) > 0 {
		t.Error("inboxes are kept: ", len(seeds))
	}
	g.restart(1)
	if kept := g.holders[1].held.Shares; len(kept) != 1 || kept[g.state.Rounds] == nil {
		t.Error("the file holds other shares than the current one")
	}
}

func TestFaultyVotersCannotStopOrChangeASharing(t *testing.T) {
	for name, fault := range map[string]func(*Command) bool{
		"silent":         func(*Command) bool { return false },
		"never confirms": func(c *Command) bool { return c.Confirm == nil },
		"offers useless inboxes": func(c *Command) bool {
			clear(c.Offer)
			return c.Offer != nil
		},
		"cheats one receiver": func(c *Command) bool {
			if c.Deal != nil {
				c.Deal.Sealed[3] = c.Deal.Sealed[2]
			}
			return c.Confirm == nil
		},
		"deals another secret": func(c *Command) bool {
			if c.Deal != nil {
				c.Deal.Commits[0] = c.Deal.Commits[1]
			}
			return true
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGroup(t, 6)
			// Slot 5 is down too, so every other voter is needed. The faulty one deals first.
			g.tamper = func(slot int, command *Command) bool {
				if round := g.state.Open; slot != 0 && command.Deal != nil && len(round.Dealings)+len(round.Cheats) == 0 &&
					g.now < round.Opened+2*round.Wait {
					return false
				}
				return slot != 5 && (slot != 0 || fault(command))
			}
			adopt := func() wire.GroupKey {
				for blocks := 0; g.state.Due(g.voters); blocks++ {
					if g.block(); blocks > 100 {
						t.Fatal("no sharing was adopted")
					}
				}
				g.block()
				return *g.state.Key()
			}
			key := adopt()
			g.refresh(1)
			if adopt() != key {
				t.Error("the key has changed")
			}
			if _, made := g.sign(g.shares(1, 3)); !made {
				t.Error("honest voters cannot sign")
			}
		})
	}
}

func TestAVoterThatRestartsDuringARoundGetsAShare(t *testing.T) {
	for blocks := range 4 {
		g := newGroup(t, 6)
		for range blocks {
			g.block()
		}
		g.restart(2)
		g.settle()
		if _, made := g.sign(g.shares(2, 4)); !made {
			t.Error("no signature after a restart at block ", blocks)
		}
	}
}

func TestFalseStepsAreRefusedWithTheirReason(t *testing.T) {
	g := newGroup(t, 6)
	g.settle()
	g.refresh(0)
	g.block()
	round := g.state.Open.Number
	expect := func(reason string, slot int, command Command) {
		t.Helper()
		if err := g.state.Apply(slot, command, g.voters, g.now); !strings.Contains(fmt.Sprint(err), reason) {
			t.Errorf("expected %q, got %v", reason, err)
		}
	}
	expect("not open", 1, *g.holders[1].offer(round-1, 6))
	expect("not open", 1, *g.holders[1].offer(round+1, 6))
	expect("late, repeated", 1, *g.holders[1].offer(round, 6))
	expect("not this voter's share", 1, *g.holders[2].deal(g.state.Open))
	expect("<nil>", 2, *g.holders[2].deal(g.state.Open))
	expect("is false", 1, Command{Round: round, Complaint: &Complaint{2, g.holders[1].inboxSecret(round, 2)}})
	expect("opens no dealing", 1, Command{Round: round, Complaint: &Complaint{2, InboxSecret{1}}})
	expect("stale", 1, Command{Round: round, Confirm: g.state.Adopted.Commits})

	g.settle()
	expect("<nil>", 1, *g.holders[1].offer(round+1, 6))
	g.settle()
	expect("not open", 1, *g.holders[1].offer(g.state.Rounds+1, 6))
}

func TestFalsePartsAndSignaturesAreRefused(t *testing.T) {
	g := newGroup(t, 6)
	key := g.settle()
	collector := NewCollector(key, 1)
	if _, made := collector.Add(0, message, g.holders[0].Share().Sign(wire.Digest{})); made {
		t.Fatal("one part made a signature")
	}
	if _, made := collector.Add(1, message, g.holders[1].Share().Sign(message)); made {
		t.Fatal("a false part made a signature")
	}
	signature, made := collector.Add(2, message, g.holders[2].Share().Sign(message))
	if !made || Verify(key, message, signature) != nil {
		t.Fatal("a false part hid two good ones")
	}
	identity := wire.GroupSignature{0xc0}
	if Verify(key, wire.Digest{}, signature) == nil || Verify(key, message, identity) == nil ||
		Verify(wire.GroupKey{0xc0}, message, signature) == nil {
		t.Error("a false signature was accepted")
	}
}

func FuzzCommand(f *testing.F) {
	voters, inboxes := Voters{{1}, {2}, {3}, {4}, {5}, {6}}, make([]Inbox, 6)
	dealing := deal(nil, 2, map[int]Inbox{0: InboxSecret{}.inbox()})
	inboxes[1] = InboxSecret{}.inbox()
	var dealt State
	for slot := range voters {
		dealt.Apply(slot, Command{Round: 1, Offer: inboxes}, voters, 0)
	}
	dealt.Advance(0)
	dealt.Apply(1, Command{Round: 1, Deal: dealing}, voters, 0)
	f.Add(wire.Encode(Command{Round: 1, Deal: dealing}))
	f.Add(wire.Encode(Command{Round: 1, Complaint: &Complaint{Dealer: 1}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		command, _ := wire.Decode[Command](data)
		state := dealt
		if state.Apply(0, command, voters, 0) != nil && state.Open != dealt.Open {
			t.Error("a refused command changed the state")
		}
	})
}
