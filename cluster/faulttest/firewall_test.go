package faulttest

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mvee/cluster/internal/firewall"
	"mvee/cluster/internal/firewall/testbed"
	"mvee/cluster/internal/status"
)

const (
	openPort, closedPort = 7, 9
	officeRules          = `
		pass established
		pass tcp,udp from 192.0.2.0/24,2001:db8:1::/64 to port 7,1000
		pass ping from 192.0.2.2,2001:db8:1::2`
	// How long a packet that must not pass is given to do so.
	silence = 500 * time.Millisecond
)

var inside, outside = testbed.Inside, testbed.Outside

// newFirewall builds the network with echoes on both sides, and runs `init`.
func newFirewall(t *testing.T, epoch string) *cluster {
	must(t, testbed.Build())
	for _, side := range []testbed.Side{inside, outside} {
		must(t, side.Echo(openPort))
		must(t, side.Echo(closedPort))
	}
	return newCluster(t, epoch, "--service", "firewall")
}

func (c *cluster) rulesFile(text string) string {
	path := filepath.Join(c.t.TempDir(), "rules")
	must(c.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (c *cluster) firewallCommand(arguments ...string) (string, error) {
	said, err := exec.Command(c.layout.Self, append([]string{"firewall"}, arguments...)...).CombinedOutput()
	return string(said), err
}

// load returns once the forwarder follows the new rules.
func (c *cluster) load(text string) {
	if said, err := c.firewallCommand("load", c.Dir, c.rulesFile(text)); err != nil {
		c.t.Fatal(said, err)
	}
	c.until("new connections are refused", func() bool { return !reaches(inside, "udp", outside.IPv4, openPort) })
}

func reaches(from testbed.Side, protocol string, address netip.Addr, port uint16) bool {
	connection, err := from.Dial(protocol, address, port, silence)
	if err != nil {
		return false
	}
	defer connection.Close()
	return testbed.Exchange(connection, []byte("hello"), silence) == nil
}

// connect opens TCP and UDP over both versions of IP.
func (c *cluster) connect() (connections []net.Conn) {
	c.until("the firewall passes packets", func() bool { return reaches(inside, "udp", outside.IPv4, openPort) })
	for _, address := range []netip.Addr{outside.IPv4, outside.IPv6} {
		for _, protocol := range []string{"tcp", "udp"} {
			connection, err := inside.Dial(protocol, address, openPort, patience)
			must(c.t, err)
			c.t.Cleanup(func() { connection.Close() })
			connections = append(connections, connection)
		}
	}
	c.use(connections)
	return connections
}

// use sends a datagram again if it is lost, as one may be on a machine that stalls for a second.
func (c *cluster) use(connections []net.Conn) {
	c.t.Helper()
	for _, connection := range connections {
		if _, isTCP := connection.(*net.TCPConn); isTCP {
			must(c.t, testbed.Exchange(connection, fmt.Append(nil, time.Now()), patience))
		} else {
			c.until("a datagram comes back", func() bool { return testbed.Exchange(connection, []byte("hello"), silence) == nil })
		}
	}
}

// expectUnprivilegedReplica looks at every thread of a replica, and at the monitor that it has started.
func (c *cluster) expectUnprivilegedReplica() {
	var masks []string
	c.until("a replica runs its service", func() bool {
		const script = `set -e; cd /proc; monitor=$(pgrep -P $0); awk '/^CapPrm/ { print $2 }' $0/task/*/status $(printf '%s/status ' $monitor)`
		said, err := exec.Command("sh", "-c", script, fmt.Sprint(c.signal(5, 0).Pid)).Output()
		masks = strings.Fields(string(said))
		return err == nil
	})
	for _, mask := range masks {
		if held, err := strconv.ParseUint(mask, 16, 64); err != nil || held&(1<<unix.CAP_NET_ADMIN) != 0 {
			c.t.Error("a replica has the capabilities ", mask)
		}
	}
}

func TestFirewallConnectionsOutliveEveryReplicaWhileOnePassesEverything(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	c := newFirewall(t, "1s")
	c.environment = []string{passerVariable + "=1"}
	c.hosts[0] = c.spawn(c.layout.Self, "up", c.Dir, "--rules", c.rulesFile(officeRules))
	connections := c.connect()
	c.expectUnprivilegedReplica()

	// From here on no connection can be made again, so those that work have been remembered.
	c.load("pass established")
	intruder, err := outside.Dial("udp", inside.IPv6, 1000, patience)
	must(t, err)
	victim, err := inside.ListenUDP(1000)
	must(t, err)
	first := c.status()
	c.untilAll("all have been wiped", func(r status.Replica) bool {
		c.use(connections)
		intruder.Write([]byte("attack"))
		return r.Generation > first.Replicas[r.Slot].Generation
	})
	c.use(connections)
	if got := receive(victim, silence); got != "" {
		t.Errorf("%q came in", got)
	}
	if reaches(outside, "tcp", inside.IPv4, openPort) || reaches(inside, "tcp", outside.IPv6, openPort) {
		t.Error("a forbidden connection was made")
	}
	c.expectLogged("lied about a packet", "lied about a connection")
}

// The parts share one cluster, and the last ones break it.
func TestFirewallWhileOneReplicaDropsEverything(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	c := newFirewall(t, "1h")
	c.environment = []string{dropperVariable + "=0"}
	c.startAll()
	forwarder := c.spawn(c.layout.Self, "gateway", c.Dir, "--rules", c.rulesFile(officeRules))
	defer func() { forwarder.Kill() }()
	connections := c.connect()
	c.untilHealthy()
	for _, part := range []func(*cluster){blocksBothWays, keepsABurstInOrder, dropsBadPackets, dropsAForgedSource,
		carriesFragments, letsThePathMTUBeFound, refusesBadCommands} {
		part(c)
	}
	c.expectLogged("lied about a packet", "lied about a connection")
	datagrams := connections[1]

	forwarder.Kill()
	if testbed.Exchange(datagrams, []byte("hello"), silence) == nil {
		t.Error("a packet passed with no forwarder")
	}
	forwarder = c.spawn(c.layout.Self, "gateway", c.Dir)
	c.use(connections)

	c.hosts[5].Kill()
	c.use(append(connections, c.connect()...))

	// The liar and two honest replicas remain: enough to agree on a packet, but no quorum.
	c.hosts[4].Kill()
	c.hosts[3].Kill()
	time.Sleep(firewall.Lease)
	if testbed.Exchange(datagrams, []byte("hello"), silence) == nil {
		t.Error("a packet passed with no quorum")
	}
	for slot := 3; slot < 6; slot++ {
		c.start(slot)
	}
	c.use(connections)
}

func refusesBadCommands(c *cluster) {
	path := c.rulesFile("pass\ndrop tcp to port http")
	for _, arguments := range [][]string{{"check", path}, {"load", c.Dir, path}} {
		if said, err := c.firewallCommand(arguments...); err == nil || !strings.Contains(said, path+":2: ") {
			c.t.Errorf("%s said %q", arguments[0], said)
		}
	}
	if said, _ := c.firewallCommand("count", c.Dir); !strings.HasPrefix(strings.Join(strings.Fields(said), " "), "rules 4 ") {
		c.t.Errorf("count said %q", said)
	}
	said, err := exec.Command(c.layout.Self, "gateway", c.Dir).CombinedOutput()
	if err == nil || !strings.Contains(string(said), "another process") {
		c.t.Errorf("a second forwarder said %q", said)
	}
}
