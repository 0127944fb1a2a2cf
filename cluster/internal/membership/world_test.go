package membership

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

var admin = wire.Key{0xad}

// world plays the log, the roster and the hosts.
type world struct {
	*State
	t       *testing.T
	config  *site.Config
	now     time.Time
	down    set
	idle    set // they answer probes, but never finish a handover
	vacant  map[int]bool
	probers map[wire.HostID]*Prober
	handed  map[wire.HostID]uint64 // the layout that each last took over
}

func (w *world) Vacate(slot int)      { w.vacant[slot] = true }
func (w *world) Vacant(slot int) bool { return w.vacant[slot] }
func (w *world) Fill(slot int)        { w.vacant[slot] = false }

func keyOf(id wire.HostID) wire.Key { return wire.Key(wire.Hash(wire.Encode(id))) }

func newWorld(t *testing.T, servers int) *world {
	config := &site.Config{Admins: []wire.Key{admin}, EvictAfter: site.Duration(4 * time.Second), ProbeLoad: 40}
	for id := range wire.HostID(6) {
		config.Hosts = append(config.Hosts, site.Host{ControllerKey: keyOf(id)})
	}
	w := &world{New(config), t, config, time.UnixMilli(1 << 40), set{}, set{}, map[int]bool{}, map[wire.HostID]*Prober{},
		map[wire.HostID]uint64{}}
	w.expect("", admin, w.addition(servers))
	w.run(5)
	return w
}

func (w *world) addition(count int) (command Command) {
	for index := range count {
		id := w.Current.Header.NextID + wire.HostID(len(w.Added)+index)
		command.Add = append(command.Add, wire.Place{ID: id, Key: keyOf(id), Address: fmt.Sprintf("host%d:7400", id)})
	}
	return command
}

func removal(lost bool, hosts ...wire.HostID) Command { return Command{Remove: &Removal{hosts, lost}} }

func (w *world) apply(sender wire.Key, command Command) error {
	return w.Apply(w.config, sender, command, w.now.UnixMilli())
}

// expect takes no reason for a command that must succeed.
func (w *world) expect(reason string, sender wire.Key, command Command) {
	w.t.Helper()
	if err := w.apply(sender, command); (err == nil) != (reason == "") || !strings.Contains(fmt.Sprint(err), reason) {
		w.t.Errorf("expected %q, got %v", reason, err)
	}
}

func (w *world) prober(id wire.HostID) *Prober {
	if w.probers[id] == nil {
		w.probers[id] = &Prober{ID: id, Delay: w.config.EvictionDelay(), Now: func() time.Time { return w.now },
			InTouch: func(context.Context) bool { return true },
			Probe: func(_ context.Context, target wire.Place) error {
				if w.down[target.ID] {
					return errors.New("down")
				}
				return nil
			}}
	}
	return w.probers[id]
}

// run lets seconds pass, with one block in each.
func (w *world) run(seconds int) {
	for range seconds {
		w.now = w.now.Add(time.Second)
		for _, member := range w.Current.Members {
			id := member.ID()
			if w.down[id] {
				continue
			}
			w.apply(keyOf(id), Command{Ready: true})
			if !w.idle[id] {
				w.handed[id] = w.Current.Header.Layout
				w.apply(keyOf(id), Command{Handed: w.handed[id]})
			}
			if report := w.prober(id).Round(w.t.Context(), w.Current); report != nil {
				w.apply(keyOf(id), Command{Report: report})
			}
		}
		w.block()
	}
}

func (w *world) block() {
	w.Advance(w.config, w, w.now.UnixMilli(), wire.Hash(wire.Encode(w.now.UnixMilli())))
	restored, err := wire.Decode[State](wire.Encode(w.State))
	if err != nil {
		w.t.Fatal(err)
	}
	w.State = &restored
}

func (w *world) count(stage Stage) (count int) {
	for _, member := range w.Current.Members {
		if member.Stage == stage {
			count++
		}
	}
	return count
}

func (w *world) expectServing(count int) {
	w.t.Helper()
	if w.count(Serving) != count || w.count(Joining)+w.count(Leaving) > 0 {
		w.t.Fatalf("expected %d serving and no move, found %+v", count, w.Current.Members)
	}
}

// neighbours returns the servers of one group.
func (w *world) neighbours(position uint64) (ids []wire.HostID) {
	for _, member := range w.Current.OwnersAt(position).Old {
		ids = append(ids, member.ID())
	}
	return ids
}
