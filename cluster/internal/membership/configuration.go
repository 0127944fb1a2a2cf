// Package membership is the record of which hosts belong to a cluster: who stores objects, who runs a replica, and
// who probes whom.
package membership

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sync"

	"mvee/cluster/internal/wire"
)

// Stage is a member's part in the store.
type Stage uint8

const (
	None    Stage = iota // it stores nothing, and is a member for its seat
	Waiting              // added, and not yet on the ring
	Joining              // on the new ring only
	Serving
	Leaving // on the old ring only
)

func (s Stage) String() string {
	return []string{"none", "waiting", "joining", "serving", "leaving", "unknown"}[min(s, Leaving+1)]
}

// Member is one host.
type Member struct {
	_     struct{} `cbor:",toarray"`
	Place wire.Place
	Stage Stage
	Lost  bool // the administrator has given up its objects, so no quorum waits for it
}

func (m *Member) ID() wire.HostID { return m.Place.ID }

// Configuration is the outcome of one epoch. It never changes.
type Configuration struct {
	Header  wire.Header
	Members []Member // by ascending number

	keys   lazy[map[wire.Key]*Member]
	rings  lazy[rings]
	moving lazy[[]move]
}

type lazy[T any] struct {
	once  sync.Once
	value T
}

func (l *lazy[T]) get(build func() T) T {
	l.once.Do(func() { l.value = build() })
	return l.value
}

// Member returns nil if there is none of that number.
func (c *Configuration) Member(id wire.HostID) *Member {
	if index, found := c.index(id); found {
		return &c.Members[index]
	}
	return nil
}

func (c *Configuration) index(id wire.HostID) (int, bool) {
	return slices.BinarySearchFunc(c.Members, id, func(m Member, id wire.HostID) int { return cmp.Compare(m.ID(), id) })
}

// WithKey returns the member whose controller has this key, or nil.
func (c *Configuration) WithKey(key wire.Key) *Member {
	return c.keys.get(func() map[wire.Key]*Member {
		keys := make(map[wire.Key]*Member, len(c.Members))
		for index := range c.Members {
			keys[c.Members[index].Place.Key] = &c.Members[index]
		}
		return keys
	})[key]
}

// Seat returns the slot whose replica a host runs, or -1.
func (c *Configuration) Seat(id wire.HostID) int {
	return slices.IndexFunc(c.Header.Seats, func(seat wire.Place) bool { return seat.ID == id })
}

// Faults is t, for the group and for each of the store's groups and committees.
func (c *Configuration) Faults() int { return (len(c.Header.Seats) - 3) / 3 }

// GroupSize is how many servers hold an object, and how many make a committee.
func (c *Configuration) GroupSize() int { return 3*c.Faults() + 1 }

// Probes tells whether one host's word on another counts. The members are dealt out by number to the group and the
// committees, but the group always watches its own hosts.
func (c *Configuration) Probes(prober, target wire.HostID) bool {
	share := int(target) % (len(c.Header.Committees) + 1)
	if share == 0 || c.Seat(target) >= 0 {
		return prober != target && c.Seat(prober) >= 0
	}
	return prober != target && slices.Contains(c.Header.Committees[share-1], prober)
}

// Targets returns whom a host probes. A server that waits is spared, as it may have yet to start, unless it has a seat.
func (c *Configuration) Targets(prober wire.HostID) (targets []wire.Place) {
	if !c.isProber(prober) {
		return nil
	}
	for _, member := range c.Members {
		if (member.Stage != Waiting || c.Seat(member.ID()) >= 0) && c.Probes(prober, member.ID()) {
			targets = append(targets, member.Place)
		}
	}
	return targets
}

func (c *Configuration) isProber(id wire.HostID) bool {
	return c.Seat(id) >= 0 || slices.ContainsFunc(c.Header.Committees, func(ids []wire.HostID) bool { return slices.Contains(ids, id) })
}

// Deltas spread along a tree whose roots are the seats.
const fanOut = 16

// Parent returns the host from which a host without a seat takes its news.
func (c *Configuration) Parent(id wire.HostID) wire.Place {
	seats := c.Header.Seats
	index, _ := c.index(id)
	if index < len(seats)*fanOut {
		return seats[index%len(seats)]
	}
	return c.Members[index/fanOut-len(seats)].Place
}

func digestOf(members []Member) (digest wire.Digest) {
	hash := sha256.New()
	var record []byte
	for _, member := range members {
		record = binary.BigEndian.AppendUint32(record[:0], uint32(member.ID()))
		record = binary.AppendUvarint(append(record, member.Place.Key[:]...), uint64(len(member.Place.Address)))
		record = append(append(record, member.Place.Address...), byte(member.Stage), 0)
		if member.Lost {
			record[len(record)-1] = 1
		}
		hash.Write(record)
	}
	hash.Sum(digest[:0])
	return digest
}

// Delta leads to an epoch's members from those of the epoch before.
type Delta struct {
	Changed []Member
	Removed []wire.Place
}

func chain(history wire.Digest, encodedDeltas ...[]byte) wire.Digest {
	for _, delta := range encodedDeltas {
		history = wire.Hash(history[:], delta)
	}
	return history
}

// patch returns the members after the deltas, in one pass however many there are.
func patch(members []Member, deltas ...Delta) []Member {
	latest := map[wire.HostID]*Member{}
	for _, delta := range deltas {
		for index, member := range delta.Changed {
			latest[member.ID()] = &delta.Changed[index]
		}
		for _, place := range delta.Removed {
			latest[place.ID] = nil
		}
	}
	patched := make([]Member, 0, len(members)+len(latest))
	for _, id := range sortedKeys(latest) {
		for ; len(members) > 0 && members[0].ID() <= id; members = members[1:] {
			if members[0].ID() < id {
				patched = append(patched, members[0])
			}
		}
		if latest[id] != nil {
			patched = append(patched, *latest[id])
		}
	}
	return append(patched, members...)
}

func sortedKeys[V any](byID map[wire.HostID]V) []wire.HostID { return slices.Sorted(maps.Keys(byID)) }
