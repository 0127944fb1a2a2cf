package membership

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

const (
	// An epoch costs every host time in proportion to the members, so they come no faster than this.
	membersPerMillisecond = 100
	// Servers that start together should join together, or the first would copy what the last then take from them.
	joinPause        = time.Second
	keptDeltas       = 64
	keptDeltaEntries = 1 << 14
)

// Seats is the roster, as far as it concerns membership.
type Seats interface {
	// Vacate starts to take a slot's replica out for good, if that is safe now.
	Vacate(slot int)
	// Vacant tells whether it is out.
	Vacant(slot int) bool
	// Fill lets a replica join in that slot again.
	Fill(slot int)
}

// epoch gathers the changes that lead to the next configuration.
type epoch struct {
	*State
	header  wire.Header
	changed map[wire.HostID]Member
	random  *rand.Rand
	dead    set // by the probers' word
	doomed  set // dead or removed
}

// Advance follows each block's commands. It ends the epoch if anything has changed.
func (s *State) Advance(config *site.Config, seats Seats, now int64, seed wire.Digest) {
	if now < s.Looked+int64(len(s.Current.Members)/membersPerMillisecond) {
		return
	}
	s.Looked = now
	e := &epoch{State: s, header: s.Current.Header, changed: map[wire.HostID]Member{},
		random: rand.New(rand.NewChaCha8(seed)), dead: s.unreachable(config, now)}
	e.header.Epoch++
	e.doomed = maps.Clone(e.dead)
	for id, lost := range s.Removed {
		if e.doomed[id] = true; lost {
			e.change(id, func(m *Member) { m.Lost = true })
		}
	}
	for _, place := range s.Added {
		e.changed[place.ID] = Member{Place: place, Stage: Waiting}
		e.header.NextID++
	}
	s.Added = nil
	e.moveSeats(seats)
	e.turnRing()
	if delta := e.delta(); len(delta.Changed)+len(delta.Removed) > 0 || e.header.Seated == e.header.Epoch {
		e.end(config, delta)
	}
}

func (e *epoch) member(id wire.HostID) Member {
	if member, changed := e.changed[id]; changed {
		return member
	}
	return *e.Current.Member(id)
}

func (e *epoch) change(id wire.HostID, edit func(*Member)) {
	member := e.member(id)
	edit(&member)
	if old := e.Current.Member(id); old != nil && *old == member {
		delete(e.changed, id)
	} else {
		e.changed[id] = member
	}
}

func (e *epoch) stage(id wire.HostID, stage Stage) { e.change(id, func(m *Member) { m.Stage = stage }) }

func (e *epoch) seated(id wire.HostID) bool {
	return slices.ContainsFunc(e.header.Seats, func(seat wire.Place) bool { return seat.ID == id })
}

// pick returns a random one of the members that suit, or nil.
func (e *epoch) pick(members []Member, suits func(*Member) bool) *Member {
	first := e.random.IntN(len(members))
	for offset := range members {
		if member := &members[(first+offset)%len(members)]; !e.doomed[member.ID()] && suits(member) {
			return member
		}
	}
	return nil
}

func (e *epoch) moveSeats(seats Seats) {
	for slot, seat := range e.Current.Header.Seats {
		if !e.doomed[seat.ID] && !seats.Vacant(slot) {
			continue
		}
		heir := e.pick(e.Current.Members, func(m *Member) bool { return e.runs(m) && !e.seated(m.ID()) })
		if heir != nil {
			seats.Vacate(slot)
		}
		if !seats.Vacant(slot) {
			continue
		}
		if seats.Fill(slot); heir != nil {
			e.header.Seats = slices.Clone(e.header.Seats)
			e.header.Seats[slot], e.header.Seated = heir.Place, e.header.Epoch
		}
	}
}

// turnRing ends the moves under way when none can get further, and then starts the next ones.
func (e *epoch) turnRing() {
	moves := e.Current.moves()
	handed := func(arc Arc) bool { return arc.New.Quorate(func(id wire.HostID) bool { return e.Handed[id] }) }
	if slices.ContainsFunc(moves, func(m move) bool { return !m.everywhere(handed) && m.everywhere(e.reachable) }) {
		return
	}
	for _, move := range moves {
		if !move.everywhere(handed) {
			e.callOff(move)
			continue
		}
		for _, member := range move.movers() {
			e.stage(member.ID(), map[Stage]Stage{Joining: Serving, Leaving: None}[member.Stage])
		}
	}
	// The next moves start from a configuration in which every operation needs one group.
	if len(moves) == 0 && e.startMoves() {
		for _, move := range e.build(e.header, Delta{Changed: slices.Collect(maps.Values(e.changed))}).moves() {
			if !move.everywhere(e.reachable) {
				e.callOff(move)
			}
		}
	}
}

func (e *epoch) reachable(arc Arc) bool {
	return arc.Quorate(func(id wire.HostID) bool { return !e.dead[id] })
}

// callOff is always safe: during a move, the old owners take part in every operation.
func (e *epoch) callOff(move move) {
	for _, member := range move.movers() {
		e.stage(member.ID(), map[Stage]Stage{Joining: Waiting, Leaving: Serving}[member.Stage])
	}
}

func (e *epoch) startMoves() bool {
	joiners := slices.DeleteFunc(sortedKeys(e.Ready), func(id wire.HostID) bool { return e.doomed[id] })
	starting := func(m Member) bool { return m.Stage == Waiting && !e.Ready[m.ID()] }
	if len(joiners) > 0 && e.Looked < e.ReadyAt+joinPause.Milliseconds() && slices.ContainsFunc(e.Current.Members, starting) {
		joiners = nil
	}
	room := len(e.Current.rings.get(e.Current.buildRings).both) + len(joiners) - e.Current.GroupSize()
	if room < 0 {
		return false
	}
	for _, id := range joiners {
		// The first servers have nothing to take over.
		e.stage(id, map[bool]Stage{true: Joining, false: Serving}[e.Current.Stores()])
	}
	leavers := slices.DeleteFunc(sortedKeys(e.doomed), func(id wire.HostID) bool { return e.member(id).Stage != Serving })
	for _, id := range leavers[:min(room, len(leavers))] {
		e.stage(id, Leaving)
	}
	return len(joiners)+min(room, len(leavers)) > 0
}

// delta dismisses those that have no part left.
func (e *epoch) delta() Delta {
	delta, candidates := Delta{}, maps.Clone(e.doomed)
	for id := range e.changed {
		candidates[id] = true
	}
	for _, seat := range e.Current.Header.Seats {
		candidates[seat.ID] = true
	}
	for _, id := range sortedKeys(candidates) {
		member := e.member(id)
		if !e.seated(id) && (member.Stage == None || member.Stage == Waiting && e.doomed[id]) {
			delta.Removed = append(delta.Removed, member.Place)
		} else if _, changed := e.changed[id]; changed {
			delta.Changed = append(delta.Changed, member)
		}
	}
	return delta
}

func (e *epoch) build(header wire.Header, delta Delta) *Configuration {
	return &Configuration{Header: header, Members: patch(e.Current.Members, delta)}
}

func (e *epoch) end(config *site.Config, delta Delta) {
	for id, member := range e.changed {
		if old := e.Current.Member(id); member.Stage >= Joining || old != nil && old.Stage >= Joining {
			e.header.Layout = e.header.Epoch
		}
		if member.Stage == Serving {
			delete(e.Ready, id)
		}
	}
	if e.header.Layout == e.header.Epoch {
		clear(e.Handed)
	}
	for _, place := range delta.Removed {
		delete(e.Removed, place.ID)
		delete(e.Ready, place.ID)
	}
	next := e.build(e.header, delta)
	next.Header.Members, next.Header.History = digestOf(next.Members), chain(e.header.History, wire.Encode(delta))
	next.Header.Committees = e.committees(config, next)
	e.Current, e.Deltas = next, keepLatest(slices.Concat(e.Deltas, []Delta{delta}))
}

// committees keeps those who can stay, as a new prober must watch for the whole time before it reports.
func (e *epoch) committees(config *site.Config, next *Configuration) (committees [][]wire.HostID) {
	for index := range (len(next.Members) - 1) / config.ProbesPerGroup() {
		var committee []wire.HostID
		if index < len(e.header.Committees) {
			committee = slices.DeleteFunc(slices.Clone(e.header.Committees[index]), func(id wire.HostID) bool {
				return next.Member(id) == nil || next.Member(id).Stage != Serving
			})
		}
		for len(committee) < next.GroupSize() {
			member := e.pick(next.Members, func(m *Member) bool { return m.Stage == Serving && !slices.Contains(committee, m.ID()) })
			if member == nil {
				return committees
			}
			committee = append(committee, member.ID())
		}
		committees = append(committees, committee)
	}
	return committees
}

func keepLatest(deltas []Delta) []Delta {
	first := len(deltas) - 1
	for entries := 0; first > 0 && len(deltas)-first < keptDeltas; first-- {
		if entries += len(deltas[first-1].Changed) + len(deltas[first-1].Removed); entries > keptDeltaEntries {
			break
		}
	}
	return deltas[first:]
}
