package faulttest

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvee/cluster/internal/link"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/status"
	"mvee/cluster/internal/wire"
)

// untilPhase returns a replica that was in the phase a moment ago.
func (c *cluster) untilPhase(phase wire.Phase) (slot int) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if slot = slices.IndexFunc(c.status().Replicas, func(r status.Replica) bool { return r.Phase == phase }); slot >= 0 {
			return slot
		}
	}
	c.t.Fatal("no replica was ever ", phase)
	return -1
}

func TestKillsDuringARefreshLoseNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "1s")
	c.startAll()
	c.untilQuorate()
	load := c.record()
	load.advance()
	for _, phase := range []wire.Phase{wire.Leaving, wire.Recovering} {
		c.untilPhase(phase)
		c.killAll()
		c.startAll()
		load.advance()

		slot := c.untilPhase(phase)
		c.hosts[slot].Kill()
		c.start(slot)
		load.advance()
	}
	bystander := (c.untilPhase(wire.Recovering) + 3) % len(c.Hosts)
	victim := c.signal(bystander, syscall.SIGKILL)
	c.until("the bystander is wiped", func() bool { return c.status().Replicas[bystander].Generation > victim.Generation })
	load.check()
}

func TestNoReplicaIsTakenOutWhenThatWouldLoseTheQuorum(t *testing.T) {
	t.Parallel()
	// Seven replicas go on with two down, and six would not.
	c := newCluster(t, "1s", "--replicas", "7")
	for slot := range 5 {
		c.start(slot)
	}
	c.untilAlert(0, "too few replicas would be left")
	c.expect(":1", "INCR", "n")
	first := c.status().Replicas[0]
	if first.Generation != 1 {
		t.Fatal("replica 0 was refreshed")
	}
	c.start(5)
	c.start(6)
	c.until("refreshes resume", func() bool { return c.status().Epoch > 0 })
	c.expect(":2", "INCR", "n")
}

func TestEveryReplicaCrashesAtOnceAndOneLosesItsDisk(t *testing.T) {
	t.Parallel()
	c := running(t, "1h")
	c.expect(":1", "INCR", "n")
	c.hosts[5].Kill()
	for _, replica := range c.status().Replicas[:5] {
		must(t, syscall.Kill(replica.Pid, syscall.SIGKILL))
	}
	c.until("the disk is lost", func() bool { return os.RemoveAll(c.ReplicaBerth(5).GenerationDir(1)) == nil })
	c.start(5)
	c.expect(":2", "INCR", "n")
	c.untilAll("all have been replaced", func(r status.Replica) bool { return r.Healthy && r.Generation > 1 })
	c.expect(":3", "INCR", "n")
}

func TestASlowRecoveryRaisesAnAlert(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "1h")
	c.SlowRecovery = site.Duration(2 * time.Second)
	must(t, c.SaveConfig())
	c.startAll()
	c.untilHealthy()
	// The successor finds its port taken.
	victim := c.status().Replicas[2]
	c.hosts[2].Kill()
	squatter := c.occupy(c.Hosts[2].EngineAddress)
	c.start(2)
	c.untilAlert(2, "its recovery has taken more than 2s")
	c.expect(":1", "INCR", "n")
	squatter.Close()
	if successor := c.untilReplaced(victim); len(successor.Alerts) > 0 {
		t.Error("the alert stays: ", successor.Alerts)
	}
}

func TestCheckpointsPruneTheLog(t *testing.T) {
	t.Parallel()
	c := running(t, "1h")
	// This replica sleeps through so many checkpoints that it cannot catch up from the log.
	sleeper := c.status().Replicas[1]
	c.hosts[1].Kill()
	for range 3 {
		c.expect("+OK", "SET", "k", strings.Repeat("x", 1000))
		c.untilReplaced(c.signal(0, syscall.SIGKILL))
	}
	heads, _ := filepath.Glob(filepath.Join(c.ReplicaBerth(2).GenerationDir(1), "checkpoints", "*"))
	if len(heads) != 3 || slices.ContainsFunc(heads, func(path string) bool { return filepath.Base(path) == "0" }) {
		t.Error("these checkpoints are kept: ", heads)
	}
	if run := c.askAsReplica(2, wire.BlockRange{From: 1, Count: 1}); !run.Pruned || len(run.Blocks) > 0 {
		t.Error("the first block is still in the log")
	}
	c.start(1)
	c.untilHealthy()
	if woken := c.status().Replicas[1]; woken.Fetched == 0 || woken.Generation != sleeper.Generation {
		t.Errorf("the sleeper should have fetched a checkpoint and kept its keys: %+v", woken)
	}
}

func (c *cluster) occupy(address string) (listener net.Listener) {
	c.until("the port is free", func() bool {
		var err error
		listener, err = net.Listen("tcp", address)
		return err == nil
	})
	return listener
}

func (c *cluster) askAsReplica(slot int, wanted wire.BlockRange) wire.BlockRun {
	own, err := c.ReplicaBerth(slot).Generation()
	must(c.t, err)
	peer := link.NewPeer(own.LinkKey(), c.Hosts[slot].ReplicaAddress, own.Identity().Link)
	run, err := link.Call(c.t.Context(), peer, wire.BlocksPath, wanted)
	must(c.t, err)
	return run
}
