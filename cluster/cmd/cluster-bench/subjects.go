package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/child"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/status"
)

const (
	warmup   = 2 * time.Second
	keySpace = 10_000
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// bench is where the clusters are made.
type bench struct {
	layout  install.Layout
	scratch string
	period  time.Duration
}

func (b bench) newSite(epoch time.Duration, options ...string) *site.Site {
	dir := must(os.MkdirTemp(b.scratch, "site-"))
	command := exec.Command(b.layout.Mvee(), append([]string{"cluster", "init", dir, "--epoch", epoch.String()}, options...)...)
	command.Stderr = os.Stderr
	must(command.Output())
	return must(site.Load(dir))
}

// measureBare spreads the requests in flight over the nodes.
func (b bench) measureBare(gossip time.Duration, inFlight int) sample {
	cluster := b.newSite(time.Hour)
	var inputs []io.Writer
	var outputs []*json.Decoder
	for slot := range cluster.Hosts {
		workers := (inFlight + len(cluster.Hosts) - 1 - slot) / len(cluster.Hosts)
		order := must(json.Marshal(bareOrder{cluster.Dir, slot, gossip, warmup, b.period, workers}))
		command := exec.Command(b.layout.Self, bareNodeArgument, string(order))
		inputs, outputs = append(inputs, must(command.StdinPipe())), append(outputs, json.NewDecoder(must(command.StdoutPipe())))
		defer must(child.Start(command)).Kill()
	}
	total := sample{Period: b.period}
	collect := func() {
		for _, output := range outputs {
			var part sample
			must(0, output.Decode(&part))
			total.Latencies = append(total.Latencies, part.Latencies...)
		}
	}
	collect()
	for _, input := range inputs {
		must(fmt.Fprintln(input))
	}
	collect()
	return total
}

// liveCluster is the product, as `mvee cluster up` runs it.
type liveCluster struct {
	*site.Site
	client  *client.Client
	process *child.Process
}

func (b bench) start(epoch time.Duration, options ...string) liveCluster {
	live := up(b.newSite(epoch, options...), b.layout.Mvee(), "cluster")
	must(0, live.write())
	return live
}

func up(cluster *site.Site, program ...string) liveCluster {
	command := exec.Command(program[0], append(program[1:], "up", cluster.Dir, "--listen", "127.0.0.1:0")...)
	if !*verbose {
		command.Stderr = io.Discard
	}
	return liveCluster{cluster, must(client.Open(cluster.Dir)), must(child.Start(command))}
}

func (l liveCluster) stop() {
	l.client.Close()
	l.process.Kill()
}

func (l liveCluster) status() status.Cluster { return must(status.Take(context.Background(), l.Site)) }

func firstError(results []client.Result, err error) error {
	if failed := slices.IndexFunc(results, func(r client.Result) bool { return r.Err != nil }); failed >= 0 {
		return results[failed].Err
	}
	return err
}

func randomKey() string { return fmt.Sprint("key:", rand.IntN(keySpace)) }

func (l liveCluster) write() error {
	return firstError(l.client.Execute(context.Background(), client.Words("SET", randomKey(), smallValue)))
}

func (l liveCluster) read() error {
	return firstError(l.client.Read(context.Background(), client.Words("GET", randomKey())))
}
