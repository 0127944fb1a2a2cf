package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/wire"
)

var simulatedMembers = flag.Int("members", 100_000, "how many members are simulated")

func init() { parts["members"] = bench.members }

// crowd runs the real membership code. It simulates the members, the clock and the log that carries their commands.
type crowd struct {
	config  *site.Config
	state   *membership.State
	holders []*threshold.Holder
	key     wire.GroupKey
	now     time.Time
	down    map[wire.HostID]bool

	commands, commandBytes int
	busy                   time.Duration // of one replica
}

// No seat is given up here.
func (*crowd) Vacate(int)      {}
func (*crowd) Vacant(int) bool { return false }
func (*crowd) Fill(int)        {}

func simulatedKey(id wire.HostID) wire.Key { return wire.Key(wire.Hash(wire.Encode(id))) }

func (b bench) newCrowd() *crowd {
	c := &crowd{config: &b.newSite(never).Config, now: time.Now(), down: map[wire.HostID]bool{}}
	c.state = membership.New(c.config)
	var keys threshold.State
	var voters threshold.Voters
	dir := must(os.MkdirTemp(b.scratch, "shares-"))
	for slot, host := range c.config.Hosts {
		voters = append(voters, host.First.Voting)
		c.holders = append(c.holders, must(threshold.OpenHolder(filepath.Join(dir, fmt.Sprint(slot)), slot)))
	}
	for c.holders[0].Share() == nil || c.holders[1].Share() == nil {
		for slot, holder := range c.holders {
			if command := must(holder.Step(keys, voters, 0)); command != nil {
				must(0, keys.Apply(slot, *command, voters, 0))
			}
		}
		keys.Advance(0)
	}
	c.key = *keys.Key()
	return c
}

func (c *crowd) work(task func()) {
	started := time.Now()
	task()
	c.busy += time.Since(started)
}

// order also checks the signature that a real member's batch would have.
func (c *crowd) order(sender wire.Key, command membership.Command) {
	sealed := wire.Seal(c.config.ID, wire.Secret{}.LinkKey(), wire.Batch{Requests: [][]byte{wire.Encode(command)}}).Bytes
	c.commands, c.commandBytes = c.commands+1, c.commandBytes+len(sealed)
	c.work(func() {
		batch := must(wire.Unseal(sealed))
		must(0, batch.Verify(c.config.ID))
		must(0, c.state.Apply(c.config, sender, must(wire.Decode[membership.Command](batch.Requests[0])), c.now.UnixMilli()))
	})
}

func (c *crowd) add(count int) (added []wire.Place) {
	for index := range count {
		id := c.state.Current.Header.NextID + wire.HostID(len(c.state.Added)+index)
		added = append(added, wire.Place{ID: id, Key: simulatedKey(id), Address: fmt.Sprintf("10.%d.%d.%d:7400", id>>16, id>>8&255, id&255)})
	}
	c.order(c.config.Admins[0], membership.Command{Add: added})
	return added
}

func (c *crowd) endEpoch() (signed *membership.Signed) {
	c.now = c.now.Add(2 * time.Second)
	c.work(func() {
		c.state.Advance(c.config, c, c.now.UnixMilli(), wire.Random())
		signed = &membership.Signed{Configuration: c.state.Current, Deltas: c.state.Deltas}
		message := wire.Question{Topic: wire.OnConfiguration}.Message(wire.Encode(signed.Header))
		collector := threshold.NewCollector(c.key, c.config.Faults())
		for slot, holder := range c.holders[:c.config.Faults()+1] {
			signed.Signature, _ = collector.Add(slot, message, holder.Share().Sign(message))
		}
	})
	return signed
}

// probe lets every prober watch for the whole delay.
func (c *crowd) probe() {
	current, later := c.state.Current, c.now.Add(c.config.EvictionDelay())
	for _, member := range current.Members {
		now := c.now
		prober := membership.Prober{ID: member.ID(), Delay: c.config.EvictionDelay(), Now: func() time.Time { return now },
			InTouch: func(context.Context) bool { return true },
			Probe: func(_ context.Context, target wire.Place) error {
				return map[bool]error{true: errors.ErrUnsupported}[c.down[target.ID]]
			}}
		if !c.down[member.ID()] {
			prober.Round(context.Background(), current)
			now = later
			if report := prober.Round(context.Background(), current); report != nil {
				defer c.order(member.Place.Key, membership.Command{Report: report})
			}
		}
	}
	c.now = later
}

func heapBytes() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc)
}

// members measures the epochs in which one member in a hundred joins, and one in a hundred dies and is evicted.
func (b bench) members() {
	c, empty, churn := b.newCrowd(), heapBytes(), *simulatedMembers/100
	for left := *simulatedMembers; left > 0; left -= 10_000 {
		c.add(min(left, 10_000))
	}
	for _, member := range c.endEpoch().Members[len(c.config.Hosts):] {
		must(0, c.state.Apply(c.config, member.Place.Key, membership.Command{Ready: true}, c.now.UnixMilli()))
	}
	whole := wire.Encode(c.endEpoch().Since(0))
	follower := must((*membership.Signed)(nil).Follow(c.key, must(wire.Decode[membership.Update](whole))))
	fmt.Printf("%d members, %d committees; the whole list has %.1f MB\n",
		len(follower.Members), len(follower.Header.Committees), float64(len(whole))/1e6)

	epoch := func(name string, commands func()) {
		c.commands, c.commandBytes, c.busy = 0, 0, 0
		commands()
		update := wire.Encode(c.endEpoch().Since(follower.Epoch()))
		started := time.Now()
		follower = must(follower.Follow(c.key, must(wire.Decode[membership.Update](update))))
		follower.ArcsOf(wire.HostID(len(c.config.Hosts)))
		fmt.Printf("=> %-24s %5d commands (%4.0f KB); %4.0f ms in a replica; a delta of %4.0f KB; %3.0f ms in a member\n",
			name, c.commands, float64(c.commandBytes)/1e3, c.busy.Seconds()*1e3, float64(len(update))/1e3, time.Since(started).Seconds()*1e3)
	}
	var added []wire.Place
	epoch("servers are added:", func() { added = c.add(churn) })
	epoch("they join, others die:", func() {
		for len(c.down) < churn {
			c.down[wire.HostID(len(c.config.Hosts)+rand.IntN(*simulatedMembers))] = true
		}
		c.probe()
		for _, place := range added {
			c.order(place.Key, membership.Command{Ready: true})
		}
	})
	epoch("the handover ends:", c.handOver)
	held := heapBytes()
	fmt.Printf("=> %d members are left, at most %d steps from a seat; ", len(follower.Members), deepest(follower))
	follower = nil
	replica := heapBytes()
	fmt.Printf("%.0f MB in a replica, %.0f MB in a member\n", (replica-empty)/1e6, (held-replica)/1e6)
	runtime.KeepAlive(c)
	realProbes()
}

func (c *crowd) handOver() {
	handed := map[wire.HostID]bool{}
	for arc := range c.state.Current.Arcs() {
		for _, member := range arc.New {
			if id := member.ID(); arc.Moving() && !handed[id] && !c.down[id] {
				handed[id] = true
				c.order(member.Place.Key, membership.Command{Handed: c.state.Current.Header.Layout})
			}
		}
	}
}

func deepest(latest *membership.Signed) (steps int) {
	for id := latest.Members[len(latest.Members)-1].ID(); latest.Seat(id) < 0; id = latest.Parent(id).ID {
		steps++
	}
	return steps
}

// realProbes has one prober shake hands with 30,000 members, which one listener plays.
func realProbes() {
	const targets = 30_000
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	key, listener := wire.Secret{}.LinkKey(), must(net.Listen("tcp", "127.0.0.1:0"))
	anyone := func(wire.Key) bool { return true }
	server := link.NewServer(key, anyone)
	server.Shared = anyone
	link.Route(server, wire.ProbePath, anyone, func(_ context.Context, none struct{}) (struct{}, error) { return none, nil })
	go server.Serve(ctx, listener)
	configuration := &membership.Configuration{Header: wire.Header{Seats: []wire.Place{{}}}}
	for id := range wire.HostID(targets + 1) {
		configuration.Members = append(configuration.Members, membership.Member{Place: wire.Place{ID: id}})
	}
	prober := membership.Prober{Now: time.Now, Probe: func(ctx context.Context, _ wire.Place) error {
		return must(error(nil), link.Probe(ctx, key, listener.Addr().String(), wire.KeyOf(key)))
	}}
	started := time.Now()
	prober.Round(ctx, configuration)
	fmt.Printf("=> one round of %d real probes takes %.1f s, with both ends on this machine\n\n", targets, time.Since(started).Seconds())
}
