package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	mathrand "math/rand/v2"
	"os/exec"
	"strings"
	"time"

	"mvee/cluster/store"
)

func init() {
	parts["store"], parts["reconfiguration"], parts["coin"] = bench.store, bench.reconfiguration, bench.coin
}

// run times one `mvee cluster` command.
func (b bench) run(live liveCluster, name string, arguments ...string) time.Duration {
	command := exec.Command(b.layout.Mvee(), append([]string{"cluster", name, live.Dir}, arguments...)...)
	started := time.Now()
	if said, err := command.CombinedOutput(); err != nil {
		log.Fatalf("%s: %v: %s", name, err, said)
	}
	return time.Since(started)
}

// shelf is the store, with the same keys and values as the ordered service gets.
type shelf struct {
	*store.Client
	hashes []store.ID
}

const shelfSize = 1000

func (b bench) openShelf(live liveCluster, servers int) shelf {
	b.run(live, "add", "--count", fmt.Sprint(servers), "--wait")
	s := shelf{Client: must(store.Open(live.Dir))}
	for index := range shelfSize {
		must(0, s.Write(context.Background(), fmt.Sprint("key:", index), strings.NewReader(smallValue)))
		s.hashes = append(s.hashes, must(s.put()))
	}
	return s
}

func (s shelf) put() (store.ID, error) {
	return s.Put(context.Background(), io.LimitReader(rand.Reader, int64(len(smallValue))))
}

func (s shelf) write() error {
	return s.Write(context.Background(), fmt.Sprint("key:", mathrand.IntN(shelfSize)), strings.NewReader(smallValue))
}

func discard(content *store.Content, err error) error {
	if err != nil {
		return err
	}
	return content.CopyTo(context.Background(), io.Discard)
}

func (s shelf) read() error {
	return discard(s.Read(context.Background(), s.Writer(), fmt.Sprint("key:", mathrand.IntN(shelfSize))))
}

func (s shelf) get() error {
	return discard(s.Get(context.Background(), s.hashes[mathrand.IntN(shelfSize)]))
}

func either(first, second func() error) func() error {
	return func() error { return []func() error{first, second}[mathrand.IntN(2)]() }
}

// inTurns measures requests in short turns, so that a drift in the machine's speed hits them all.
func (b bench) inTurns(inFlight int, requests ...func() error) []sample {
	const turns = 4
	samples := make([]sample, len(requests))
	for range turns {
		for index, request := range requests {
			samples[index].extend(drive(inFlight, warmup/10, b.period/turns, request))
		}
	}
	return samples
}

func (b bench) store() {
	live := b.start(never)
	defer live.stop()
	s := b.openShelf(live, 4)
	defer s.Close()
	put := func() error {
		_, err := s.put()
		return err
	}
	for _, inFlight := range []int{1, 64} {
		for _, row := range []struct {
			name                   string
			ordered, named, hashed func() error
		}{{"writes", live.write, s.write, put}, {"reads", live.read, s.read, s.get},
			{"half and half", either(live.write, live.read), either(s.write, s.read), either(put, s.get)}} {
			found := b.inTurns(inFlight, row.ordered, row.named, row.hashed)
			for index, subject := range []string{"ordered", "store, by name", "store, by hash"} {
				found[index].print(fmt.Sprintf("%s, %s, %d", subject, row.name, inFlight))
			}
			median := func(index int) float64 { return float64(found[index].quantile(0.5)) / float64(found[0].quantile(0.5)) }
			fmt.Printf("=> by name and by hash: %.1f and %.1f times the rate, %.2f and %.2f times the latency\n\n",
				found[1].rate()/found[0].rate(), found[2].rate()/found[0].rate(), median(1), median(2))
		}
	}
	large := make([]byte, 256e6)
	rand.Read(large)
	started := time.Now()
	id, stored := must(s.Put(context.Background(), bytes.NewReader(large))), time.Now()
	must(0, discard(s.Get(context.Background(), id)))
	fmt.Printf("=> one object of 256 MB: put at %.0f MB/s, got at %.0f MB/s\n\n",
		256/stored.Sub(started).Seconds(), 256/time.Since(stored).Seconds())
}

// reconfiguration times each command until its servers have started, taken over their objects and been confirmed.
func (b bench) reconfiguration() {
	live := b.start(never)
	defer live.stop()
	s := b.openShelf(live, 16)
	defer s.Close()
	must(s.Put(context.Background(), io.LimitReader(rand.Reader, 16e6)))
	for _, step := range [][]string{
		{"remove", "9"}, {"add"}, {"remove", "6", "7", "8", "10"}, {"add", "--count", "4"},
		{"remove", "11", "12", "13", "14", "15", "16", "17", "18", "19", "20", "21", "22"}, {"add", "--count", "12"},
	} {
		took := b.run(live, step[0], append(step[1:], "--wait")...)
		fmt.Printf("=> 16 servers, 2,000 small objects and 16 MB: %.1f s to %s\n", took.Seconds(), strings.Join(step, " "))
	}
	fmt.Println()
}

func (b bench) coin() {
	collective, coin := b.start(never), b.start(never, "--random", "coin")
	defer collective.stop()
	defer coin.stop()
	for _, inFlight := range []int{1, manyInFlight} {
		found := b.inTurns(inFlight, collective.write, coin.write)
		found[0].print(fmt.Sprint("collective value, writes, ", inFlight))
		found[1].print(fmt.Sprint("coin, writes, ", inFlight))
		fmt.Printf("=> the coin has %.2f times the latency and %.2f times the rate\n\n",
			float64(found[1].quantile(0.5))/float64(found[0].quantile(0.5)), found[1].rate()/found[0].rate())
	}
}
