// cluster-bench measures the cluster beside a bare CometBFT network of the same size, on this machine.
//
// Usage: MVEE_BIN=../build/bin go run ./cmd/cluster-bench [-period 10s] [-epoch 1s] [PART...]
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/status"
)

const (
	bareNodeArgument = "bare-node"
	manyInFlight     = 1000
	never            = time.Hour
)

var (
	period  = flag.Duration("period", 10*time.Second, "how long each measurement lasts")
	epoch   = flag.Duration("epoch", site.MinEpoch, "the epoch for which the cost of refresh is measured")
	verbose = flag.Bool("v", false, "show the clusters' logs")
	parts   = map[string]func(bench){"speed": bench.speed, "refresh": bench.refresh, "rotation": bench.rotation}
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if flag.Arg(0) == bareNodeArgument {
		log.Fatal(runBareNode(flag.Arg(1)))
	}
	chosen := flag.Args()
	all := slices.Sorted(maps.Keys(parts))
	if len(chosen) == 0 {
		chosen = all
	}
	if slices.ContainsFunc(chosen, func(name string) bool { return parts[name] == nil }) {
		log.Fatal("the parts are ", strings.Join(all, ", "))
	}
	b := bench{must(install.Find()), must(os.MkdirTemp("", "cluster-bench-")), *period}
	defer os.RemoveAll(b.scratch)
	for _, name := range chosen {
		parts[name](b)
	}
}

// speed compares with the bare engine's best result for each figure, as its gossip interval trades one for the other.
func (b bench) speed() {
	bareLatency, bareRate := time.Duration(math.MaxInt64), 0.0
	for _, gossip := range []time.Duration{time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond} {
		name := fmt.Sprint("bare engine, gossip every ", gossip)
		bareLatency = min(bareLatency, b.measureBare(gossip, 1).print(name+", 1").quantile(0.5))
		bareRate = max(bareRate, b.measureBare(gossip, manyInFlight).print(name+", 1000").rate())
	}
	live := b.start(never)
	defer live.stop()
	latency := drive(1, warmup, b.period, live.write).print("cluster, writes, 1").quantile(0.5)
	rate := drive(manyInFlight, warmup, b.period, live.write).print("cluster, writes, 1000").rate()
	drive(1, warmup, b.period, live.read).print("cluster, reads, 1")
	drive(manyInFlight, warmup, b.period, live.read).print("cluster, reads, 1000")
	fmt.Printf("=> %.2f times the bare engine's latency, %.1f times its throughput; %d reads were ordered\n\n",
		float64(latency)/float64(bareLatency), rate/bareRate, live.client.OrderedReads())
}

// refresh alternates between the two settings, so that a drift in the machine's speed hits both.
func (b bench) refresh() {
	var calm, refreshing sample
	var refreshes uint64
	for range 3 {
		for _, setting := range []struct {
			epoch time.Duration
			total *sample
		}{{never, &calm}, {*epoch, &refreshing}} {
			live := b.start(setting.epoch)
			setting.total.extend(drive(manyInFlight, warmup, b.period, live.write))
			refreshes += live.status().Epoch
			live.stop()
		}
	}
	calm.print("no refresh, writes, 1000")
	refreshing.print("continuous refresh, writes, 1000")
	fmt.Printf("=> %d refreshes changed the throughput by %+.1f%%\n\n", refreshes, 100*(refreshing.rate()/calm.rate()-1))
}

func (b bench) rotation() {
	const values, valueSize, valuesPerCall = 100_000, 1000, 500
	live := b.start(site.MinEpoch)
	defer live.stop()
	value := make([]byte, valueSize)
	for first := 0; first < values; first += valuesPerCall {
		var requests [][]byte
		for index := range valuesPerCall {
			rand.Read(value)
			requests = append(requests, client.Words([]byte("SET"), fmt.Append(nil, "bulk:", first+index), value))
		}
		must(0, firstError(live.client.Execute(context.Background(), requests...)))
	}
	live.timeRotation("100 MB, one writer", 1)
	live.timeRotation("100 MB, 1000 writes in flight", manyInFlight)
}

// timeRotation measures until every replica has been wiped and admitted once more.
func (l liveCluster) timeRotation(name string, inFlight int) {
	ctx, stop := context.WithCancel(context.Background())
	var load sync.WaitGroup
	var worst atomic.Int64
	for range inFlight {
		load.Go(func() {
			for ctx.Err() == nil {
				sent := time.Now()
				must(0, l.write())
				for took, seen := int64(time.Since(sent)), worst.Load(); took > seen && !worst.CompareAndSwap(seen, took); {
					seen = worst.Load()
				}
			}
		})
	}
	first, started := l.status(), time.Now()
	renewed := map[int]status.Replica{}
	for len(renewed) < len(l.Hosts) {
		time.Sleep(250 * time.Millisecond)
		for slot, replica := range l.status().Replicas {
			if replica.Healthy && replica.Generation > first.Replicas[slot].Generation {
				renewed[slot] = replica
			}
		}
	}
	took := time.Since(started)
	stop()
	load.Wait()
	var fetched, reused int64
	for _, replica := range renewed {
		fetched, reused = fetched+replica.Fetched, reused+replica.Reused
	}
	perReplica := 1e6 * float64(len(renewed))
	fmt.Printf("=> rotation, %s: %.1f s; slowest write %.2f s; each replica fetched %.1f MB and verified %.1f MB of its own\n",
		name, took.Seconds(), time.Duration(worst.Load()).Seconds(), float64(fetched)/perReplica, float64(reused)/perReplica)
}
