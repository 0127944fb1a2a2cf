package membership

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"mvee/cluster/internal/wire"
)

// PositionOf places an object on the ring.
func PositionOf(object wire.Digest) uint64 { return binary.BigEndian.Uint64(object[:]) }

// Multiples of the golden ratio divide a circle almost evenly, so a server needs only one point on it. With few
// points there are few distinct groups, and two failures seldom meet in one.
func (m *Member) position() uint64 { return uint64(m.ID()) * 0x9e3779b97f4a7c15 }

// ring is sorted by position.
type ring []*Member

type rings struct{ old, new, both ring }

func (c *Configuration) buildRings() (built rings) {
	for index, member := range c.Members {
		if member.Stage >= Joining {
			built.both = append(built.both, &c.Members[index])
		}
	}
	slices.SortFunc(built.both, func(a, b *Member) int { return cmp.Compare(a.position(), b.position()) })
	without := func(stage Stage) ring {
		return slices.DeleteFunc(slices.Clone(built.both), func(m *Member) bool { return m.Stage == stage })
	}
	built.old, built.new = without(Joining), without(Leaving)
	return built
}

func (r ring) search(position uint64) int {
	index, _ := slices.BinarySearchFunc(r, position, func(m *Member, at uint64) int { return cmp.Compare(m.position(), at) })
	return index
}

func (r ring) after(position uint64, size int) Group {
	first := r.search(position)
	if first+size <= len(r) {
		return Group(r[first : first+size])
	}
	return Group(slices.Concat(r[first:], r[:first+size-len(r)]))
}

// Group is the 3t+1 servers that follow a position.
type Group []*Member

// Has tells whether a server is one of them.
func (g Group) Has(id wire.HostID) bool {
	return slices.ContainsFunc(g, func(m *Member) bool { return m.ID() == id })
}

// Quorate tells whether the condition holds for 2t+1 of them, or for all that are not lost.
func (g Group) Quorate(holds func(wire.HostID) bool) bool {
	count, left := 0, 0
	for _, member := range g {
		if !member.Lost {
			if left++; holds(member.ID()) {
				count++
			}
		}
	}
	return count >= min(left, len(g)-len(g)/3)
}

// Owners holds some objects. While the ring changes, the two groups may differ and every operation needs both.
type Owners struct{ Old, New Group }

// Moving tells whether they differ.
func (o Owners) Moving() bool { return !slices.Equal(o.Old, o.New) }

// Quorate is Group.Quorate for both.
func (o Owners) Quorate(holds func(wire.HostID) bool) bool {
	return o.Old.Quorate(holds) && o.New.Quorate(holds)
}

// Servers returns each server that is not lost once, the old owners first.
func (o Owners) Servers() (servers Group) {
	for _, member := range slices.Concat(o.Old, o.New) {
		if !member.Lost && !servers.Has(member.ID()) {
			servers = append(servers, member)
		}
	}
	return servers
}

// Stores tells whether the ring has been formed.
func (c *Configuration) Stores() bool { return len(c.rings.get(c.buildRings).both) > 0 }

// OwnersAt needs a ring that has been formed.
func (c *Configuration) OwnersAt(position uint64) Owners {
	built := c.rings.get(c.buildRings)
	return Owners{built.old.after(position, c.GroupSize()), built.new.after(position, c.GroupSize())}
}

// Rank counts the servers that come before one on the ring, and all that are on it.
func (c *Configuration) Rank(member *Member) (rank, servers int) {
	both := c.rings.get(c.buildRings).both
	return both.search(member.position()), len(both)
}

// Span is the positions from First to Last, both included.
type Span struct{ First, Last uint64 }

// Arc is a span whose objects have the same owners.
type Arc struct {
	Span
	Owners
}

// Arcs covers all positions in order, if the ring has been formed.
func (c *Configuration) Arcs() iter.Seq[Arc] {
	return func(yield func(Arc) bool) {
		first := uint64(0)
		for _, member := range c.rings.get(c.buildRings).both {
			last := member.position()
			if !yield(Arc{Span{first, last}, c.OwnersAt(last)}) {
				return
			}
			first = last + 1
		}
		if first > 0 {
			yield(Arc{Span{first, math.MaxUint64}, c.OwnersAt(first)})
		}
	}
}

// A move is a run of adjacent arcs that change owners. No server joins or leaves in two moves, so each can be
// completed or called off by itself.
type move []Arc

func (c *Configuration) moves() []move {
	return c.moving.get(func() (moves []move) {
		for arc := range c.Arcs() {
			if !arc.Moving() {
				continue
			}
			if count := len(moves); count == 0 || moves[count-1].last() != arc.First-1 {
				moves = append(moves, nil)
			}
			moves[len(moves)-1] = append(moves[len(moves)-1], arc)
		}
		if end := len(moves) - 1; end > 0 && moves[0][0].First == 0 && moves[end].last() == math.MaxUint64 {
			moves[0], moves = slices.Concat(moves[end], moves[0]), moves[:end]
		}
		return moves
	})
}

func (m move) last() uint64 { return m[len(m)-1].Last }

func (m move) everywhere(holds func(Arc) bool) bool {
	return !slices.ContainsFunc(m, func(arc Arc) bool { return !holds(arc) })
}

// movers may name a server more than once.
func (m move) movers() (members []*Member) {
	for _, arc := range m {
		members = append(members, arc.Old...)
		members = append(members, arc.New...)
	}
	return slices.DeleteFunc(members, func(m *Member) bool { return m.Stage == Serving })
}

// ArcsOf returns the arcs that a server owns, on either ring.
func (c *Configuration) ArcsOf(id wire.HostID) (arcs []Arc) {
	for arc := range c.Arcs() {
		if arc.Old.Has(id) || arc.New.Has(id) {
			arcs = append(arcs, arc)
		}
	}
	return arcs
}
