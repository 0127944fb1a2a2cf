package faulttest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/child"
)

const insideVariable = "TEST_INSIDE_NAMESPACES"

// isolated runs the test again in namespaces of its own, which need no privilege and end with it. It returns true there.
func isolated(t *testing.T) bool {
	if os.Getenv(insideVariable) != "" {
		return true
	}
	self, err := os.Executable()
	must(t, err)
	var said strings.Builder
	command := exec.Command("unshare", "--map-root-user", "--net", "--mount", self, "-test.v", "-test.run=^"+t.Name()+"$")
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), insideVariable+"=1"), &said, &said
	process, err := child.Start(command)
	must(t, err)
	<-process.Done()
	if process.Status() != 0 || !strings.Contains(said.String(), "--- PASS: "+t.Name()) {
		t.Error(said.String())
	}
	return false
}

func shell(t *testing.T, format string, arguments ...any) {
	t.Helper()
	script := fmt.Sprintf(format, arguments...)
	if said, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, said)
	}
}

// spread puts each host in a network namespace, on a bridge with the test itself. A second bridge is the other
// side of a partition.
func spread(t *testing.T, epoch string) *cluster {
	shell(t, `mount -t tmpfs none /run; ip link set lo up
		for side in near far; do ip link add $side up type bridge; done; ip address add 192.0.2.100/24 dev near`)
	var addresses []string
	for slot := range 6 {
		addresses = append(addresses, fmt.Sprint("192.0.2.", slot+1))
		shell(t, `ip netns add %[1]s; ip link add %[1]s up master near type veth peer name eth netns %[1]s
			ip -n %[1]s address add %[2]s/24 dev eth; ip -n %[1]s link set eth up; ip -n %[1]s link set lo up`,
			fmt.Sprint("host", slot), addresses[slot])
	}
	c := newCluster(t, epoch, "--hosts", strings.Join(addresses, ","))
	c.wrap = func(slot int) []string { return []string{"ip", "netns", "exec", fmt.Sprint("host", slot)} }
	return c
}

func move(t *testing.T, side string, slots ...int) {
	for _, slot := range slots {
		shell(t, "ip link set host%d master %s", slot, side)
	}
}

func TestPartitionsBetweenNetworkNamespaces(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	c := spread(t, "1h")
	c.startAll()
	c.untilHealthy()
	load := c.record()

	move(t, "far", 2)
	load.advance()
	move(t, "near", 2)
	c.untilHealthy()

	move(t, "far", 0, 1, 2)
	time.Sleep(time.Second) // for the messages that had already crossed
	answered := make(chan client.Result, 1)
	go func() {
		results, err := c.client.Execute(t.Context(), client.Words("INCR", "across"))
		answered <- append(results, client.Result{Err: err})[0]
	}()
	select {
	case result := <-answered:
		t.Fatalf("half of the cluster answered: %+v", result)
	case <-time.After(2 * time.Second):
	}
	move(t, "near", 0, 1, 2)
	if result := <-answered; string(result.Reply) != ":1\r\n" {
		t.Errorf("after the partition healed: %+v", result)
	}

	c.untilReplaced(c.signal(4, syscall.SIGKILL))
	load.check()
}
