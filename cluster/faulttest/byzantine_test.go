package faulttest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/checkpoint"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/status"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

func (c *cluster) expectLogged(texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		if !strings.Contains(c.logged(), text) {
			c.t.Errorf("the log does not say %q", text)
		}
	}
}

func TestAReplicaAnswersWronglyThroughAWholeRotation(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "1s")
	c.environment = []string{liarVariable + "=2"}
	c.startAll()
	c.untilQuorate()
	load := c.record()
	key, err := c.client.Key(t.Context())
	must(t, err)
	c.untilAll("all have been wiped", func(r status.Replica) bool { return r.Generation > 1 })
	c.expectReceipt(key)
	load.check()
	c.expectLogged("lied about a write", "lied about a read", "lied about a checkpoint", "lied about a signature")
}

func TestAReplicaCannotDodgeItsTurn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "2s")
	c.environment = []string{dodgerVariable + "=0"}
	c.startAll()
	c.until("the dodger is wiped", func() bool { return c.status().Replicas[0].Generation > 1 })
	var stray int
	_, said, _ := strings.Cut(c.logged(), "hid process ")
	if _, err := fmt.Sscan(said, &stray); err != nil || syscall.Kill(stray, 0) == nil {
		t.Errorf("the hidden process %d lives on: %v", stray, err)
	}
	c.until("its folder is gone", func() bool {
		_, err := os.Stat(c.ReplicaBerth(0).GenerationDir(1))
		return err != nil
	})
	c.expect(":1", "INCR", "n")
}

func TestASilentReplicaIsWorkedAroundAndReplaced(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "1h")
	c.SlowRecovery /= 3
	must(t, c.SaveConfig())
	c.startAll()
	c.untilHealthy()
	load := c.record()
	silent := c.signal(4, syscall.SIGSTOP)
	load.advance()
	c.untilReplaced(silent)
	load.check()
}

func TestRecoveryFetchesOnlyWhatDiffersAndSurvivesAFalseSnapshot(t *testing.T) {
	t.Parallel()
	const values, damaged = 24, 12
	c := newCluster(t, "1h")
	c.environment = []string{liarVariable + "=1"}
	c.startAll()
	c.untilHealthy()
	value := make([]byte, 2*checkpoint.ChunkSize)
	for index := range values {
		rand.Read(value)
		c.expect("+OK", "SET", fmt.Sprint(index), string(value))
	}
	// A refresh makes a checkpoint.
	c.untilReplaced(c.signal(0, syscall.SIGKILL))

	chunks, _ := filepath.Glob(filepath.Join(c.ReplicaBerth(3).GenerationDir(1), checkpoint.ChunksFolder, "*"))
	count := 0
	for _, path := range chunks {
		if data, _ := os.ReadFile(path); len(data) == checkpoint.ChunkSize && count < damaged {
			must(t, os.WriteFile(path, spoil(data), 0o600))
			count++
		}
	}
	successor := c.untilReplaced(c.signal(3, syscall.SIGKILL))
	if fetched := successor.Fetched / checkpoint.ChunkSize; fetched < damaged || fetched > damaged+1 {
		t.Errorf("fetched %d bytes to repair %d chunks", successor.Fetched, damaged)
	}
	c.expectLogged("replica 1 sent a false chunk", "lied about a checkpoint")

	key, err := c.ClientKey()
	must(t, err)
	directory := trust.Watch(t.Context(), &c.Config, key)
	must(t, directory.Settle(t.Context()))
	replies, err := trust.Call(t.Context(), directory, 3, wire.ReadPath, [][]byte{client.Words("GET", fmt.Sprint(values-1))})
	if err != nil || string(replies[0]) != fmt.Sprintf("$%d\r\n%s\r\n", len(value), value) {
		t.Error("the recovered replica has the wrong value: ", err)
	}
}

func TestAReplicaWhoseFilesAreChangedIsFoundOut(t *testing.T) {
	t.Parallel()
	c := running(t, "1h")
	victim := c.status().Replicas[5]
	must(t, os.WriteFile(filepath.Join(c.ReplicaBerth(5).GenerationDir(1), "state", "planted"), []byte("by an intruder"), 0o600))
	c.signal(0, syscall.SIGKILL) // for a checkpoint
	c.untilReplaced(victim)
	if _, err := os.Stat(c.ReplicaBerth(5).GenerationDir(1)); err == nil {
		t.Error("the old folder is still there")
	}
	c.expect(":1", "INCR", "n")
}

func TestOldKeysAreWorthless(t *testing.T) {
	t.Parallel()
	c := running(t, "1h")
	var stolen [2]wire.Secret
	for slot := range stolen {
		record, err := c.ReplicaBerth(slot).Generation()
		must(t, err)
		stolen[slot] = record.Secret
	}
	witness, err := c.ReplicaBerth(5).Generation()
	must(t, err)
	thief := link.NewPeer(stolen[0].LinkKey(), c.Hosts[5].ReplicaAddress, witness.Identity().Link)
	canList := func() bool {
		_, err := link.Call(t.Context(), thief, wire.CheckpointsPath, struct{}{})
		return err == nil
	}
	c.until("the key works while it is current", canList)
	for slot := range stolen {
		c.untilReplaced(c.signal(slot, syscall.SIGKILL))
	}
	c.until("the key stops working, on the connection that it had", func() bool { return !canList() })

	// The thief now holds t+1 keys and the client's network: every replica's address leads to an impostor.
	misled := c.Config
	misled.Hosts = append(misled.Hosts[:0:0], misled.Hosts...)
	for slot := range misled.Hosts {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		misled.Hosts[slot].ReplicaAddress = listener.Addr().String()
		anyone := func(wire.Key) bool { return true }
		impostor := link.NewServer(stolen[slot%len(stolen)].LinkKey(), anyone)
		link.Route(impostor, wire.OrderPath, anyone, func(_ context.Context, sealed []byte) (wire.Outcome, error) {
			batch, err := wire.Unseal(sealed)
			return wire.Outcome{Batch: batch.Digest, Replies: [][]byte{[]byte("forged")}}, err
		})
		go impostor.Serve(t.Context(), listener)
	}
	key, err := c.ClientKey()
	must(t, err)
	directory := trust.Watch(t.Context(), &misled, key)
	must(t, directory.Settle(t.Context()))
	_, err = trust.Call(t.Context(), directory, 0, wire.OrderPath, nil)
	if err == nil || !strings.Contains(err.Error(), "not a current one") {
		t.Error("an impostor was not refused for its key: ", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	results, err := client.Over(t.Context(), directory, key).Execute(ctx, client.Words("GET", "k"))
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with only old keys to talk to, the client got %+v, %v", results, err)
	}
}
