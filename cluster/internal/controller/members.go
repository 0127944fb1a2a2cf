package controller

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/await"
	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/ledger"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/news"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

const membersVersion = 1

// membersFile is the latest configuration, as this host has verified it.
type membersFile struct {
	Version int
	Key     *wire.GroupKey
	Signed  *membership.Signed
}

func (c *controller) membersPath() string {
	return filepath.Join(c.site.HostDir(int(c.place.ID)), "members")
}

func (c *controller) loadMembers() error {
	data, err := os.ReadFile(c.membersPath())
	if errors.Is(err, fs.ErrNotExist) {
		if c.place.Address != "" && c.group.Known().Key == nil {
			return fmt.Errorf("a server needs group.json in %s: copy it from where the server was added", c.site.Dir)
		}
		return nil
	}
	var file membersFile
	if err == nil {
		file, err = wire.Decode[membersFile](data)
	}
	if err == nil && (file.Version != membersVersion || file.Signed == nil || file.Signed.Configuration == nil) {
		err = fmt.Errorf("it has version %d, and this program reads version %d", file.Version, membersVersion)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.membersPath(), err)
	}
	c.group.Learn(file.Key)
	c.group.Hear(file.Signed.Certificate())
	c.archive.Install(file.Signed)
	return nil
}

// config is what a process of this host starts from.
func (c *controller) config() site.Config {
	config := c.site.Config
	config.Group = c.group.Known()
	return config
}

// member is nil if this host is not, or not yet, in the latest configuration that it has.
func (c *controller) member(latest *membership.Signed) *membership.Member {
	if latest == nil {
		return nil
	}
	return latest.WithKey(c.place.Key)
}

func (c *controller) followMembers(ctx context.Context) error {
	follower := news.Follower{Group: c.group, Own: c.key, Archive: &c.archive, Usual: c.usualSource, Other: c.otherSource,
		Prepare: func(next *membership.Signed) error {
			if c.member(c.archive.Latest()) != nil && c.member(next) == nil {
				log.Print("this host is no longer a member. It only tells stale clients where the group is, and may be stopped")
			}
			return durable.WriteFile(c.membersPath(), wire.Encode(membersFile{membersVersion, c.group.Known().Key, next}), 0o600)
		}}
	return follower.Run(ctx)
}

func (s *seat) source(slot int) news.Source {
	report, _ := s.directory.Report(slot)
	return news.Source{Key: report.Identity.Link, Address: s.directory.Host(slot).ReplicaAddress}
}

func (c *controller) usualSource() news.Source {
	if seat := c.seat.Load(); seat != nil {
		return seat.source(seat.slot)
	}
	if latest := c.archive.Latest(); c.member(latest) != nil {
		return news.Controller(c.group, latest.Parent(c.place.ID))
	}
	return news.Seat(c.group, int(c.place.ID))
}

func (c *controller) otherSource() news.Source {
	seat, latest := c.seat.Load(), c.archive.Latest()
	switch {
	case seat != nil && (latest == nil || rand.IntN(4) > 0):
		return seat.source(rand.IntN(len(c.site.Hosts)))
	case latest != nil:
		return news.Controller(c.group, latest.Members[rand.IntN(len(latest.Members))].Place)
	}
	return news.AnySeat(c.group)
}

// withGroup keeps a host without a seat connected to the group only while it has something to say.
func (c *controller) withGroup(ctx context.Context, use func(context.Context, *trust.Directory) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if seat := c.seat.Load(); seat != nil {
		return use(ctx, seat.directory)
	}
	return use(ctx, c.group.Watch(ctx, c.key))
}

// order fails only if the group has not answered. A refusal means that the command is no longer wanted.
func (c *controller) order(ctx context.Context, command membership.Command) error {
	return c.withGroup(ctx, func(ctx context.Context, directory *trust.Directory) error {
		results, err := client.Over(ctx, directory, c.key).Execute(ctx, wire.Encode(ledger.Command{Members: &command}))
		if err != nil {
			return err
		}
		return results[0].Err
	})
}

func (c *controller) probe(ctx context.Context) error {
	prober := membership.Prober{ID: c.place.ID, Delay: c.site.EvictionDelay(), Now: time.Now, Probe: c.probeOne, InTouch: c.inTouch}
	for pause := c.site.ProbeInterval(); await.Sleep(ctx, pause); {
		started := time.Now()
		if latest := c.archive.Latest(); latest != nil {
			if report := prober.Round(ctx, latest.Configuration); report != nil {
				c.order(ctx, membership.Command{Report: report}) // the next round repeats it
			}
		}
		pause = c.site.ProbeInterval() - time.Since(started)
	}
	return ctx.Err()
}

func (c *controller) probeOne(ctx context.Context, target wire.Place) error {
	return link.Probe(ctx, c.key, c.site.HostAt(target).ControllerAddress, target.Key)
}

func (c *controller) inTouch(ctx context.Context) bool {
	return c.withGroup(ctx, func(ctx context.Context, directory *trust.Directory) error {
		directory.Settle(ctx)
		_, err := directory.Renew(ctx)
		return err
	}) == nil
}
