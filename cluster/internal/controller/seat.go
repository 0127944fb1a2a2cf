package controller

import (
	"context"
	"log"
	"slices"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/replica"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// seat is the controller's care of one slot's replica.
type seat struct {
	*controller
	slot      int
	directory *trust.Directory
	cluster   *client.Client
	replica   *tenant

	suspicion           string    // why the turn is brought forward
	lastKeptUp          time.Time // or the cluster itself did not
	lastQuorate         time.Time // the others could have done without this replica
	restartedRecoveries int
	commandEnded        <-chan struct{}
}

// ownSlot is -1 without a seat.
func (c *controller) ownSlot() int {
	seats, _ := c.group.Seats()
	return slices.Index(seats, c.place)
}

// keepSeat runs a replica while this host has a seat. Otherwise it keeps nothing of one, above all no share of the key.
func (c *controller) keepSeat(ctx context.Context) error {
	for ctx.Err() == nil {
		slot := c.ownSlot()
		seated, unseat := context.WithCancel(ctx)
		go func() {
			defer unseat()
			c.group.Changed.Until(seated, func() bool {
				c.changed.Notify()
				return c.ownSlot() != slot
			})
		}()
		var err error
		if slot >= 0 {
			err = c.occupy(seated, slot)
		} else if err = vacate(c.site.ReplicaBerth(int(c.place.ID))); err == nil {
			<-seated.Done()
		}
		if unseat(); err != nil {
			return err
		}
		if now := c.ownSlot(); ctx.Err() == nil && now >= 0 {
			log.Print("taking over replica ", now)
		} else if ctx.Err() == nil {
			log.Printf("replica %d has moved to another host", slot)
		}
	}
	return ctx.Err()
}

func (c *controller) occupy(ctx context.Context, slot int) error {
	s := &seat{controller: c, slot: slot, directory: c.group.Watch(ctx, c.key), lastKeptUp: time.Now(), lastQuorate: time.Now()}
	s.cluster = client.Over(ctx, s.directory, c.key)
	s.replica = &tenant{controller: c, berth: c.site.ReplicaBerth(int(c.place.ID)), command: "replica",
		service: c.site.ServiceFile(), digest: &c.site.Service, inherited: checkpoint.ChunksFolder}
	s.replica.assignment = func() any {
		return replica.Assignment{Config: c.config(), Slot: slot, Secret: s.replica.generation.Secret,
			Dir: s.replica.dir(), Executable: s.replica.berth.ExecutableFile()}
	}
	defer c.publish(slot, wire.Report{})
	defer s.replica.stop()
	defer c.seat.Store(nil)
	c.seat.Store(s)
	err := s.replica.open()
	if err == nil {
		err = s.replica.start()
	}
	for s.publish(wire.Starting, nil); err == nil && ctx.Err() == nil; {
		err = s.step(ctx)
	}
	return err
}

func (s *seat) publish(phase wire.Phase, alerts []string) {
	s.controller.publish(s.slot, s.replica.report(phase, alerts))
}
