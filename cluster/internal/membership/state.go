package membership

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

const (
	// The list of members must fit in one answer.
	maxListBytes = 15 << 20
	memberBytes  = 48 // besides its address
	// A report that took longer to be ordered may come from a host that was itself cut off.
	maxReportAge = 5 * time.Second
)

type set = map[wire.HostID]bool

// State is replicated. Commands gather in it, and Advance turns them into the next configuration.
type State struct {
	Current *Configuration
	Deltas  []Delta // the latest ones; a slice that has been handed out is never changed

	Added   []wire.Place
	Ready   set                  // the servers that have started and do not serve yet
	ReadyAt int64                // when the latest of them did
	Removed map[wire.HostID]bool // by the administrator; true if lost
	Handed  set                  // the servers that hold their objects of the current layout
	Reports map[wire.HostID]Report
	Looked  int64 // when Advance last looked for changes
}

// Report is a prober's word on all of its targets.
type Report struct {
	At          int64 // by the prober's clock
	Unreachable []wire.HostID
}

// Command has one of its fields.
type Command struct {
	// From an administrator.
	Add    []wire.Place `cbor:",omitempty"`
	Remove *Removal     `cbor:",omitempty"`

	// From a member's controller.
	Ready  bool    `cbor:",omitempty"`
	Handed uint64  `cbor:",omitempty"` // a layout
	Report *Report `cbor:",omitempty"`
}

// Removal takes hosts out, in good order unless they are lost.
type Removal struct {
	Hosts []wire.HostID
	Lost  bool
}

// New returns the first epoch, which has only the founding hosts.
func New(config *site.Config) *State {
	first := &Configuration{Header: wire.Header{Epoch: 1, Seats: config.Founders(), NextID: wire.HostID(len(config.Hosts))}}
	for _, place := range first.Header.Seats {
		first.Members = append(first.Members, Member{Place: place})
	}
	first.Header.Members = digestOf(first.Members)
	return &State{Current: first, Ready: set{}, Removed: set{}, Handed: set{}, Reports: map[wire.HostID]Report{}}
}

// Apply notes a command, or says why it is refused.
func (s *State) Apply(config *site.Config, sender wire.Key, command Command, now int64) error {
	if command.Add != nil || command.Remove != nil {
		switch {
		case !config.IsAdmin(sender):
			return errors.New("only an administrator may add or remove a host")
		case command.Add != nil:
			return s.add(command.Add)
		}
		return s.remove(*command.Remove)
	}
	member := s.Current.WithKey(sender)
	switch {
	case member == nil:
		return errors.New("the sender is not a member")
	case command.Report != nil:
		return s.report(member.ID(), *command.Report, now)
	case command.Ready && member.Stage == Waiting:
		if !s.Ready[member.ID()] {
			s.Ready[member.ID()], s.ReadyAt = true, now
		}
	case command.Ready:
		return fmt.Errorf("host %d is not waiting", member.ID())
	case command.Handed != s.Current.Header.Layout:
		return fmt.Errorf("layout %d is stale: the ring is at %d", command.Handed, s.Current.Header.Layout)
	default:
		s.Handed[member.ID()] = true
	}
	return nil
}

func (s *State) add(places []wire.Place) error {
	keys, addresses, size := map[wire.Key]bool{}, map[string]bool{}, 0
	note := func(place wire.Place) {
		keys[place.Key], addresses[place.Address] = true, true
		size += memberBytes + len(place.Address)
	}
	for _, member := range s.Current.Members {
		note(member.Place)
	}
	for _, place := range s.Added {
		note(place)
	}
	for index, place := range places {
		switch next := s.Current.Header.NextID + wire.HostID(len(s.Added)+index); {
		case place.ID != next:
			return fmt.Errorf("the command is stale or replayed: the next host is number %d, not %d", next, place.ID)
		case !site.IsServerAddress(place.Address):
			return fmt.Errorf("%.80q is not a server's HOST:PORT", place.Address)
		case keys[place.Key]:
			return fmt.Errorf("a member already has the key of host %d", place.ID)
		case addresses[place.Address]:
			return fmt.Errorf("a member is already at %s", place.Address)
		}
		note(place)
	}
	if size > maxListBytes {
		return fmt.Errorf("the list of members would exceed %d MiB", maxListBytes>>20)
	}
	s.Added = append(s.Added, places...)
	return nil
}

func (s *State) remove(removal Removal) error {
	current, named := s.Current, set{}
	var takesServer bool
	for _, id := range removal.Hosts {
		member := current.Member(id)
		if member == nil {
			return fmt.Errorf("host %d is not a member", id)
		}
		named[id], takesServer = true, takesServer || member.Stage >= Joining
	}
	servers, spares, seats := 0, 0, 0
	for _, member := range current.Members {
		_, goes := s.Removed[member.ID()]
		seated := current.Seat(member.ID()) >= 0
		if goes = goes || named[member.ID()]; goes && seated {
			seats++
		} else if !goes && s.runs(&member) {
			if servers++; !seated {
				spares++
			}
		}
	}
	if takesServer && servers < current.GroupSize() {
		return fmt.Errorf("the store needs %d running servers, and %d would be left: add one first", current.GroupSize(), servers)
	}
	if seats > spares {
		return errors.New("no running server would be free to take over a replica: add one first")
	}
	for id := range named {
		s.Removed[id] = s.Removed[id] || removal.Lost
	}
	return nil
}

// runs tells whether a member is a server that has started and is not on its way out.
func (s *State) runs(member *Member) bool {
	return member.Stage == Serving || s.Ready[member.ID()]
}

func (s *State) report(prober wire.HostID, report Report, now int64) error {
	if max(now-report.At, report.At-now) > maxReportAge.Milliseconds() || report.At < s.Reports[prober].At {
		return errors.New("the report is stale")
	}
	if !s.Current.isProber(prober) {
		return fmt.Errorf("host %d probes nobody", prober)
	}
	slices.Sort(report.Unreachable)
	report.Unreachable = slices.DeleteFunc(slices.Compact(report.Unreachable), func(id wire.HostID) bool {
		return s.Current.Member(id) == nil || !s.Current.Probes(prober, id)
	})
	s.Reports[prober] = report
	return nil
}

// unreachable returns the members on which t+1 of their probers agree. It drops the reports that were not renewed.
func (s *State) unreachable(config *site.Config, now int64) set {
	votes, agreed := map[wire.HostID]int{}, set{}
	for prober, report := range s.Reports {
		if now > report.At+(2*config.ProbeInterval()+maxReportAge).Milliseconds() {
			delete(s.Reports, prober)
			continue
		}
		for _, id := range report.Unreachable {
			if s.Current.Member(id) != nil && s.Current.Probes(prober, id) {
				if votes[id]++; votes[id] > s.Current.Faults() {
					agreed[id] = true
				}
			}
		}
	}
	return agreed
}
