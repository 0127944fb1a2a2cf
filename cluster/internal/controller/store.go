package controller

import (
	"context"
	"errors"
	"log"
	"maps"
	"os"
	"sync/atomic"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/storage"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// A storage server that runs calls its controller at least once in each trust.Hold.
const storeSilenceLimit = 10 * time.Second

// store is what the controller knows of its storage server.
type store struct {
	heard      atomic.Int64 // Unix milliseconds
	handed     atomic.Uint64
	neighbours atomic.Pointer[map[wire.HostID]*trust.Contact]
	changed    await.Signal // any of these, or a neighbour's key
}

func (s *store) silence() time.Duration { return time.Since(time.UnixMilli(s.heard.Load())) }

func (c *controller) stores() bool {
	member := c.member(c.archive.Latest())
	return member != nil && member.Stage != membership.None
}

func (c *controller) isOwnStore(key wire.Key) bool {
	return c.report(wire.StoreRole).Identity.Link == key
}

// keepStore runs the storage server for as long as this host has a part in the store.
func (c *controller) keepStore(ctx context.Context) error {
	c.store.neighbours.Store(&map[wire.HostID]*trust.Contact{})
	if err := c.archive.Changed.Until(ctx, c.stores); err != nil {
		return err
	}
	server := &tenant{controller: c, berth: c.site.StoreBerth(int(c.place.ID)), command: "storage",
		service: c.layout.Service("objects"), inherited: storage.ObjectsFolder}
	server.assignment = func() any {
		return storage.Assignment{Config: c.config(), Place: c.place, Secret: server.generation.Secret,
			Dir: server.dir(), Executable: server.berth.ExecutableFile()}
	}
	return c.runStore(ctx, server)
}

func (c *controller) runStore(ctx context.Context, server *tenant) error {
	defer c.followNeighbours(ctx, nil)
	defer c.publish(wire.StoreRole, wire.Report{})
	defer server.stop()
	var previous *membership.Signed
	var turn time.Time // fixed at each start, so that a change of the ring brings no wave of refreshes
	err := server.open()
	for err == nil && ctx.Err() == nil {
		changed, latest := c.archive.Changed.Next(), c.archive.Latest()
		if member := c.member(latest); member == nil || member.Stage == membership.None {
			return c.leaveStore(server, latest.HandedOver(c.place.ID, previous))
		}
		if previous == nil || latest.Header.Layout != previous.Header.Layout {
			c.followNeighbours(ctx, latest.ArcsOf(c.place.ID))
		}
		if previous = latest; server.process == nil {
			c.publish(wire.StoreRole, server.report(wire.Recovering, nil))
			turn, err = c.storeTurn(latest, server.generation.Born), server.start()
			c.publish(wire.StoreRole, server.report(wire.Serving, nil))
			continue
		}
		select {
		case <-server.died():
			log.Print("the storage server ended: ", server.process.Ending())
			await.Sleep(ctx, restartDelay-time.Since(server.since))
		case <-changed:
		case <-ctx.Done():
		case <-time.After(min(trust.Hold, time.Until(turn))):
		}
		if server.process.Ended() || time.Now().After(turn) || c.storeHangs(server) {
			err = server.retire(server.generation.Generation + 1)
		}
	}
	return errors.Join(err, ctx.Err())
}

// leaveStore spares the objects of a host that may have been given up, as they may be the last copies.
func (c *controller) leaveStore(server *tenant, handedOver bool) error {
	if server.stop(); !handedOver {
		log.Print("the store goes on without this host. Its objects stay in ", server.berth)
		return nil
	}
	unlock(string(server.berth))
	return os.RemoveAll(string(server.berth))
}

// storeHangs gives a server that has just started all the time that its service may take to load.
func (c *controller) storeHangs(server *tenant) bool {
	silence := c.store.silence()
	return silence > storeSilenceLimit && silence < time.Since(server.since)
}

// storeTurn gives neighbours on the ring different epochs of the rotation, so that a group is short of one at a time.
func (c *controller) storeTurn(latest *membership.Signed, born time.Time) time.Time {
	epoch, rotation, turns := time.Duration(c.site.Epoch), c.site.Rotation(), len(c.site.Hosts)
	rank, servers := latest.Rank(c.member(latest))
	if c.member(latest).Stage == membership.Waiting {
		rank = int(c.place.ID) // it has no neighbours yet, and others may have started with it
	}
	offset := time.Duration(rank%turns) * epoch
	if rank >= servers-servers%turns {
		offset += epoch / 2 // the ring closes in the middle of a rotation
	}
	return born.Add(epoch - offset).Truncate(rotation).Add(rotation + offset)
}

func (c *controller) followNeighbours(ctx context.Context, arcs []membership.Arc) {
	old, contacts := maps.Clone(*c.store.neighbours.Load()), map[wire.HostID]*trust.Contact{}
	for _, arc := range arcs {
		for _, member := range arc.Servers() {
			if id := member.ID(); id != c.place.ID && contacts[id] == nil {
				if contacts[id] = old[id]; contacts[id] == nil {
					contacts[id] = c.group.Follow(ctx, c.key, member.Place, &c.store.changed)
				}
				delete(old, id)
			}
		}
	}
	c.store.neighbours.Store(&contacts)
	c.store.changed.Notify()
	for _, contact := range old {
		contact.Close()
	}
}

func (c *controller) answerNeighbours(ctx context.Context, known wire.Digest) (keys map[wire.HostID]wire.Key, _ error) {
	if c.store.heard.Swap(time.Now().UnixMilli()) == 0 {
		c.store.changed.Notify()
	}
	c.store.changed.Within(ctx, trust.Hold, func() bool {
		keys = map[wire.HostID]wire.Key{}
		for id, contact := range *c.store.neighbours.Load() {
			if report, err := contact.Report(); err == nil {
				keys[id] = report.Identity.Link
			}
		}
		return wire.Hash(wire.Encode(keys)) != known
	})
	return keys, nil
}

func (c *controller) noteHanded(_ context.Context, layout uint64) (struct{}, error) {
	c.store.handed.Store(layout)
	c.store.changed.Notify()
	return struct{}{}, nil
}

func (c *controller) answerProbe(context.Context, struct{}) (struct{}, error) {
	if c.stores() && c.store.silence() > storeSilenceLimit {
		return struct{}{}, errors.New("its storage server does not run")
	}
	return struct{}{}, nil
}

// announce tells the group when the storage server has first started, and when it has taken over its objects.
func (c *controller) announce(ctx context.Context) error {
	for said := (membership.Command{}); ; {
		var command membership.Command
		err := c.store.changed.Until(ctx, func() bool {
			latest := c.archive.Latest()
			member := c.member(latest)
			switch {
			case member == nil || c.store.heard.Load() == 0:
				return false
			case member.Stage == membership.Waiting:
				command = membership.Command{Ready: true}
				return !said.Ready
			}
			command = membership.Command{Handed: c.store.handed.Load()}
			return command.Handed == latest.Header.Layout && command.Handed != said.Handed
		})
		if err != nil {
			return err
		}
		if c.order(ctx, command) == nil {
			said = command
		}
	}
}
