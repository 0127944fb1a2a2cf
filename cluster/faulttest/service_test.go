package faulttest

import (
	"crypto/ed25519"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/confine"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// The parts share one healthy cluster, started by `up`.
func TestAHealthyCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "1h")
	c.hosts[0] = c.spawn(c.layout.Self, "up", c.Dir, "--listen", "127.0.0.1:0")
	c.untilHealthy()
	for _, part := range []struct {
		name string
		run  func(*cluster)
	}{
		{"serves redis-cli", servesRedisCLI},
		{"agrees on time and randomness", agreesOnTimeAndRandomness},
		{"expires keys", expiresKeys},
		{"reads without ordering", readsWithoutOrdering},
		{"returns replies beyond one batch", returnsLargeReplies},
		{"refuses bad batches", refusesBadBatches},
		{"answers a flood", answersAFlood},
		{"keeps keys private", keepsKeysPrivate},
	} {
		t.Run(part.name, func(t *testing.T) {
			view := *c
			view.t = t
			part.run(&view)
		})
	}
}

func servesRedisCLI(c *cluster) {
	_, address, _ := strings.Cut(strings.Split(c.logged(), "\n")[0], "connect to ")
	host, port, err := net.SplitHostPort(address)
	must(c.t, err)
	command := exec.Command("redis-cli", "-h", host, "-p", port)
	command.Stdin = strings.NewReader("PING\nSET colour blue\nGET colour\nINCRBY visits 5\nDEL colour\nEXISTS colour\n")
	said, err := command.CombinedOutput()
	if expected := "PONG\nOK\nblue\n5\n1\n0\n"; err != nil || string(said) != expected {
		c.t.Errorf("redis-cli said %q, %v; expected %q", said, err, expected)
	}
}

func agreesOnTimeAndRandomness(c *cluster) {
	seen := map[string]bool{}
	for range 3 {
		results, err := c.client.Execute(c.t.Context(), client.Words("RANDOM"), client.Words("RANDOM"))
		must(c.t, err)
		for _, result := range results {
			seen[string(result.Reply)] = true
		}
	}
	if len(seen) != 6 {
		c.t.Errorf("six requests got %d random values", len(seen))
	}
	before := time.Now().UnixMilli()
	agreed, err := strconv.ParseInt(strings.Trim(string(c.execute("NOW").Reply), ":\r\n"), 10, 64)
	if after := time.Now().UnixMilli(); err != nil || agreed < before || agreed > after {
		c.t.Errorf("the agreed time %d is not between %d and %d: %v", agreed, before, after, err)
	}
}

func (c *cluster) read(words ...string) string {
	results, err := c.client.Read(c.t.Context(), client.Words(words...))
	must(c.t, err)
	must(c.t, results[0].Err)
	return string(results[0].Reply)
}

func expiresKeys(c *cluster) {
	c.expect("+OK", "SET", "lasting", "v", "EX", "1000")
	c.expect("+OK", "SET", "fleeting", "v", "PX", "50")
	time.Sleep(60 * time.Millisecond)
	if reply := c.read("MGET", "lasting", "fleeting"); reply != "*2\r\n$1\r\nv\r\n$-1\r\n" {
		c.t.Errorf("read %q", reply)
	}
}

func readsWithoutOrdering(c *cluster) {
	const reads = 50
	before := c.client.OrderedReads()
	for count := 1; count <= reads; count++ {
		c.expect("+OK", "SET", "fresh", fmt.Sprint(count))
		if reply := c.read("GET", "fresh"); !strings.HasSuffix(reply, fmt.Sprintf("\n%d\r\n", count)) {
			c.t.Fatalf("read %q after writing %d", reply, count)
		}
	}
	if ordered := c.client.OrderedReads() - before; ordered > reads/2 {
		c.t.Errorf("%d of %d reads were ordered", ordered, reads)
	}
}

func returnsLargeReplies(c *cluster) {
	value := strings.Repeat("v", client.MaxRequestSize-100)
	c.expect("+OK", "SET", "large", value)
	get, increment := client.Words("GET", "large"), client.Words("INCR", "between")
	results, err := c.client.Execute(c.t.Context(), get, increment, get, increment, get, increment, get, increment)
	must(c.t, err)
	for index := 0; index < len(results); index += 2 {
		if !strings.Contains(string(results[index].Reply), value) || string(results[index+1].Reply) != fmt.Sprintf(":%d\r\n", index/2+1) {
			c.t.Errorf("pair %d gave %.20q and %q", index/2, results[index].Reply, results[index+1].Reply)
		}
	}
	if _, err := c.client.Execute(c.t.Context(), make([]byte, client.MaxRequestSize+1)); err == nil {
		c.t.Error("an oversized request was sent")
	}
}

func refusesBadBatches(c *cluster) {
	key, err := c.ClientKey()
	must(c.t, err)
	directory := trust.Watch(c.t.Context(), &c.Config, key)
	must(c.t, directory.Settle(c.t.Context()))
	order := func(sealed []byte) (wire.Outcome, error) {
		answers := trust.CallAll(c.t.Context(), directory, wire.OrderPath, sealed)
		answer := <-answers
		return answer.Response, answer.Err
	}
	batch := wire.Batch{Sequence: 2, Deadline: time.Now().Add(wire.BatchLifetime).UnixMilli(),
		Requests: [][]byte{client.Words("INCR", "once")}}
	sealed := wire.Seal(c.ID, key, batch).Bytes
	for range 3 {
		if outcome, err := order(sealed); err != nil || string(outcome.Replies[0]) != ":1\r\n" {
			c.t.Fatalf("a repeated batch gave %+v, %v", outcome, err)
		}
	}
	_, stranger, _ := ed25519.GenerateKey(nil)
	expired, oversized := batch, batch
	expired.Sequence, expired.Deadline = 3, 1
	oversized.Requests = [][]byte{make([]byte, wire.MaxBatchBytes+1)}
	for reason, sealed := range map[string][]byte{
		"malformed":           sealed[:len(sealed)-1],
		"signature is wrong":  wire.Seal(wire.Digest{1}, key, batch).Bytes,
		"not a client":        wire.Seal(c.ID, stranger, batch).Bytes,
		"deadline has passed": wire.Seal(c.ID, key, expired).Bytes,
		"exceed the limit":    wire.Seal(c.ID, key, oversized).Bytes,
	} {
		if _, err := order(sealed); err == nil || !strings.Contains(err.Error(), reason) {
			c.t.Errorf("expected a refusal that says %q, got %v", reason, err)
		}
	}
	if _, err := trust.Call(c.t.Context(), directory, 0, wire.CheckpointsPath, struct{}{}); err == nil {
		c.t.Error("a client could list the checkpoints")
	}
	c.expect(":2", "INCR", "once")
}

func answersAFlood(c *cluster) {
	const senders = 20000
	var flood sync.WaitGroup
	for range senders {
		flood.Go(func() { c.client.Execute(c.t.Context(), client.Words("INCR", "flood")) })
	}
	flood.Wait()
	c.expect(fmt.Sprint(":", senders+1), "INCR", "flood")
}

func keepsKeysPrivate(c *cluster) {
	keys, _ := filepath.Glob(filepath.Join(c.Dir, "host-*", "*.key"))
	for _, path := range append(keys, filepath.Join(c.Dir, "client.key")) {
		if info, err := os.Stat(path); err != nil || info.Mode() != fs.FileMode(0o600) {
			c.t.Errorf("%s is not private: %v", path, err)
		}
	}
	if len(keys) != 2*len(c.Hosts) {
		c.t.Error("found these keys: ", keys)
	}
	if !confine.Available() {
		c.t.Skip("the kernel has no Landlock")
	}
	c.expect(":1", "CANREAD", ".")
	c.expect(":0", "CANREAD", "../../controller.key")
	c.expect(":0", "CANREAD", "../last-vote")
}
