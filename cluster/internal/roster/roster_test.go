package roster

import (
	"strings"
	"testing"
	"time"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

const epoch = 30 * time.Second

type chain struct {
	Roster
	t           *testing.T
	height, now int64
}

func newChain(t *testing.T) *chain {
	config := &site.Config{}
	for range 6 {
		config.Hosts = append(config.Hosts, site.Host{First: wire.NewSecret(1).Identity()})
	}
	c := &chain{Roster: New(config), t: t}
	c.block(time.Hour)
	return c
}

func (c *chain) block(after time.Duration) {
	previous := c.now
	c.height, c.now = c.height+1, c.now+after.Milliseconds()
	c.Advance(c.height, previous, c.now, epoch)
}

func (c *chain) run(duration time.Duration) {
	for range duration / time.Second {
		c.block(time.Second)
	}
}

// expect checks for a refusal with the given words, or for none.
func (c *chain) expect(refusal string, slot int, command Command) (change Change) {
	c.t.Helper()
	err := c.Apply(slot, command, c.height, c.now, epoch, &change)
	if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
		c.t.Fatalf("slot %d, %+v: expected %q, got %v", slot, command, refusal, err)
	}
	return change
}

func (c *chain) leave(refusal string, slot int, early bool) {
	c.t.Helper()
	c.expect(refusal, slot, Command{Generation: c.Members[slot].Generation, Early: early})
}

func (c *chain) join(refusal string, slot int) Change {
	c.t.Helper()
	key := wire.Key(wire.Random())
	return c.expect(refusal, slot, Command{Generation: c.Members[slot].Generation + 1, Join: &key})
}

func (c *chain) refresh(slot int, early bool) {
	c.t.Helper()
	c.leave("", slot, early)
	c.run(2 * time.Second)
	c.join("", slot)
	c.run(2 * time.Second)
}

func TestTurnsGoRoundOneAtATime(t *testing.T) {
	c := newChain(t)
	for turn := range 12 {
		slot := turn % 6
		c.leave("has not come", slot, false)
		c.run(epoch)
		c.leave("has not come", (slot+1)%6, false)
		c.leave("", slot, false)
		c.leave("is being refreshed", (slot+1)%6, true)
		c.join("not complete", slot)
		c.run(time.Second)
		if c.Members[slot].Standing != Leaving {
			t.Fatal("it may be wiped while its vote is still needed")
		}
		c.run(time.Second)
		c.join("", slot)
		c.run(2 * time.Second)
	}
	if c.Epoch != 12 || c.Voters() != 6 {
		t.Errorf("%+v", c.Roster)
	}
}

func TestADeadHostIsPassedOverButAStopPassesNobodyOver(t *testing.T) {
	c := newChain(t)
	c.block(24 * time.Hour)
	c.run(stoppage)
	c.leave("has not come", 1, false)
	c.run(patience)
	c.leave("has not come", 2, false)
	c.refresh(1, false)
}

func TestEndlessCrashesDoNotStarveTheSchedule(t *testing.T) {
	c := newChain(t)
	for c.MayLeave(3, true, c.now) == nil {
		c.refresh(3, true)
	}
	c.leave("goes first", 3, true)
	c.refresh(0, false)
}

func TestOldGenerationsAndKeysAreRefused(t *testing.T) {
	c := newChain(t)
	c.refresh(0, true)
	c.expect("is not the member", 0, Command{Generation: 1, Early: true})
	c.expect("not newer", 0, Command{Generation: 2, Join: &wire.Key{1}})
	c.expect("has been used", 0, Command{Generation: 3, Join: &c.Members[1].Key})
	old := c.Members[0].Key
	if change := c.join("", 0); len(change.Expel) != 1 || change.Expel[0] != old {
		t.Error("a replaced key still votes: ", change)
	}
}
