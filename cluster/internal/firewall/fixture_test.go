package firewall

import (
	"bytes"
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/firewall/rules"
	"mvee/cluster/internal/firewall/testbed"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/wire"
)

const outbound = "pass established\npass from 192.0.2.0/24,2001:db8:1::/64"

var (
	at, ip = netip.MustParseAddrPort, netip.MustParseAddr

	inside, outside   = at("192.0.2.2:1000"), at("198.51.100.2:80")
	inside6, outside6 = at("[2001:db8:1::2]:1000"), at("[2001:db8:2::2]:80")
)

// fixture is the real service under the real monitor, with a clock that the test moves.
type fixture struct {
	*service.Runner
	t     *testing.T
	dir   string
	now   time.Duration
	batch byte
	markReply
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, text string) *fixture {
	if os.Getenv("MVEE_BIN") == "" {
		t.Setenv("MVEE_BIN", "../../../build/bin")
	}
	layout, err := install.Find()
	must(t, err)
	f := &fixture{t: t, dir: t.TempDir(), now: time.Hour}
	// Only a flush writes to the folder, so it always equals the latest checkpoint.
	f.Runner, err = service.Start(service.Options{Dir: f.dir, Timeout: time.Minute, Restore: func() error { return nil },
		Command: []string{layout.Mvee(), "run", "--", layout.Service("firewall")}})
	must(t, err)
	t.Cleanup(func() {
		if f.Stop(); f.Alarms() > 0 {
			t.Error("the service stopped")
		}
	})
	f.load(text)
	return f
}

func (f *fixture) jobs(requests ...[]byte) []service.Job {
	f.batch++
	return []service.Job{{Time: f.now.Milliseconds(), Seed: wire.Digest{f.batch}, Requests: requests}}
}

func (f *fixture) Execute(_ context.Context, requests ...[]byte) (results []client.Result, err error) {
	replies, err := f.Commit(wire.Random(), f.jobs(requests...))
	must(f.t, err)
	for _, reply := range replies[0] {
		results = append(results, client.Result{Reply: reply})
	}
	return results, nil
}

func compile(t *testing.T, text string) []byte {
	set, err := rules.Compile("rules", text)
	must(t, err)
	return set.Compiled
}

func (f *fixture) load(text string) {
	must(f.t, Load(f.t.Context(), f, compile(f.t, text)))
	f.order()
}

func seen(packet []byte) Packet {
	return Packet{Length: uint32(len(packet)), Start: packet[:min(len(packet), copiedBytes)]}
}

// order executes packets and a mark.
func (f *fixture) order(packets ...[]byte) []client.Result {
	var requests [][]byte
	for _, packet := range packets {
		requests = append(requests, packetRequest(seen(packet)))
	}
	results, err := f.Execute(f.t.Context(), append(requests, markRequest())...)
	must(f.t, err)
	f.markReply, err = decode[markReply](results[len(packets)])
	must(f.t, err)
	return results[:len(packets)]
}

func (f *fixture) wait(duration time.Duration) {
	f.now += duration
	f.order()
}

// ask returns nil if the service declines.
func (f *fixture) ask(packets ...Packet) []byte {
	replies, err := f.Query(f.t.Context(), service.Job{Requests: [][]byte{queryRequest(f.Mark, packets)}})
	must(f.t, err)
	return replies[0]
}

func (f *fixture) query(packet []byte) action { return verdict(f.ask(seen(packet))).action() }

// expect treats a packet as the forwarder would.
func (f *fixture) expect(wanted action, what string, packet []byte) {
	f.t.Helper()
	found := f.query(packet)
	if found != wanted {
		f.t.Errorf("%s: the action is %d, not %d", what, found, wanted)
	}
	if found >= passThenOrder && !bytes.Equal(f.order(packet)[0].Reply, []byte{byte(pass)}) {
		f.t.Errorf("%s: dropped in the order", what)
	}
}

func (f *fixture) expectCounts(wanted Counts) {
	f.t.Helper()
	if wanted.Rules = f.Rules; f.Counts != wanted {
		f.t.Errorf("the table holds %+v, not %+v", f.Counts, wanted)
	}
}

func handshake(from, to netip.AddrPort) [][]byte {
	return [][]byte{testbed.TCP(from, to, testbed.SYN, 100, 0), testbed.TCP(to, from, testbed.SYN|testbed.ACK, 900, 101),
		testbed.TCP(from, to, testbed.ACK, 101, 901)}
}

// flush returns the state file.
func (f *fixture) flush() []byte {
	_, err := f.Checkpoint(f.now.Milliseconds(), func() error { return nil })
	must(f.t, err)
	content, err := os.ReadFile(filepath.Join(f.dir, "firewall"))
	must(f.t, err)
	return content
}
