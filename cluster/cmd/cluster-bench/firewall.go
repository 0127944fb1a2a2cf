package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/child"
	"mvee/cluster/internal/firewall"
	"mvee/cluster/internal/firewall/testbed"
	"mvee/cluster/internal/single"
	"mvee/cluster/internal/status"
)

const isolatedVariable = "BENCH_INSIDE_NAMESPACES"

var rounds = flag.Int("rounds", 3, "of how many measurements each firewall figure is the median")

func init() {
	parts["firewall"] = func(b bench) { b.firewall("firewall", traffic.bulk) }
	parts["firewall-flows"] = func(b bench) { b.firewall("firewall-flows", traffic.flows) }
}

// figures holds every round's value under each name.
type figures struct {
	names  []string
	values map[string][]float64
}

func (f *figures) note(name string, value float64) {
	if f.values == nil {
		f.values = map[string][]float64{}
	}
	if f.values[name] = append(f.values[name], value); len(f.values[name]) == 1 {
		f.names = append(f.names, name)
	}
}

func (f *figures) median(name string) float64 {
	return slices.Sorted(slices.Values(f.values[name]))[len(f.values[name])/2]
}

// firewall takes turns among its subjects, so that a drift in the machine's speed hits all.
func (b bench) firewall(part string, workload func(traffic)) {
	if os.Getenv(isolatedVariable) == "" {
		b.isolate(part)
		return
	}
	must(0, testbed.Build())
	defer startServers().Kill()
	var open, alone, whole, degraded figures
	measure := func(into *figures) func(firewall.Orderer) {
		return func(orderer firewall.Orderer) {
			subject := traffic{into, orderer, b.period}
			subject.load(typicalRules)
			workload(subject)
		}
	}
	for range max(*rounds, 1) {
		b.withInstance(measure(&alone))
		b.withCluster(measure(&whole), measure(&degraded))
	}
	must(exec.Command("sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; iptables-nft -F; ip6tables-nft -F").Output())
	measure(&open)(nil)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\tno firewall\tone instance\tcluster\tratio\tone host down\tratio\t")
	for _, name := range alone.names {
		base := alone.median(name)
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t\n", name, open.median(name), base,
			whole.median(name), whole.median(name)/base, degraded.median(name), degraded.median(name)/base)
		if *verbose {
			log.Printf("%s: %.2f %.2f %.2f", name, alone.values[name], whole.values[name], degraded.values[name])
		}
	}
	table.Flush()
}

// isolate runs one part again, in namespaces of its own.
func (b bench) isolate(part string) {
	options := os.Args[1 : len(os.Args)-flag.NArg()]
	arguments := append([]string{"--map-root-user", "--net", "--mount", b.layout.Self}, options...)
	command := exec.Command("unshare", append(arguments, part)...)
	command.Env, command.Stdout = append(os.Environ(), isolatedVariable+"=1"), os.Stdout
	process := must(child.Start(command))
	if <-process.Done(); process.Status() != 0 {
		must(0, fmt.Errorf("the part %s failed: %s", part, process.Ending()))
	}
}

// instanceQuerier takes the word of the one instance.
type instanceQuerier struct{ *single.Instance }

func (q instanceQuerier) Query(ctx context.Context, request []byte) ([]byte, error) {
	results, err := q.Read(ctx, request)
	if err != nil {
		return nil, err
	}
	return results[0].Reply, nil
}

// withInstance runs the same forwarder and service, joined by a pipe.
func (b bench) withInstance(measure func(firewall.Orderer)) {
	instance := must(single.Start(b.layout, b.layout.Service("firewall"), must(os.MkdirTemp(b.scratch, "single-"))))
	defer instance.Close()
	ctx, stop := context.WithCancel(context.Background())
	queue := must(firewall.OpenQueue(0))
	ended := make(chan error)
	go func() { ended <- firewall.Forward(ctx, queue, instance, instanceQuerier{instance}) }()
	measure(instance)
	stop()
	must(0, <-ended)
}

func (b bench) withCluster(whole, degraded func(firewall.Orderer)) {
	cluster := b.newSite(never, "--service", "firewall")
	run := func(arguments ...string) *child.Process {
		command := exec.Command(b.layout.Mvee(), append([]string{"cluster"}, arguments...)...)
		if !*verbose {
			command.Stderr = io.Discard
		}
		return must(child.Start(command))
	}
	defer run("gateway", cluster.Dir).Kill()
	var host *child.Process
	for slot := range cluster.Hosts {
		host = run("host", cluster.Dir, strconv.Itoa(slot))
		defer host.Kill()
	}
	connection := must(client.Open(cluster.Dir))
	defer connection.Close()
	for slices.ContainsFunc(liveCluster{Site: cluster}.status().Replicas, func(r status.Replica) bool { return !r.Healthy }) {
		time.Sleep(250 * time.Millisecond)
	}
	whole(connection)
	host.Kill()
	degraded(connection)
}
