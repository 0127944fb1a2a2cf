package faulttest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mvee/cluster/client"
	"mvee/cluster/internal/admin"
	"mvee/cluster/internal/ledger"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/threshold"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// command runs `mvee cluster NAME DIR ...`. Its error has what the command said.
func (c *cluster) command(name string, arguments ...string) (string, error) {
	output, err := exec.Command(c.layout.Self, append([]string{name, c.Dir}, arguments...)...).Output()
	if failure, failed := err.(*exec.ExitError); failed {
		err = fmt.Errorf("%w: %s", err, failure.Stderr)
	}
	return string(output), err
}

func (c *cluster) succeed(name string, arguments ...string) string {
	c.t.Helper()
	output, err := c.command(name, arguments...)
	must(c.t, err)
	return output
}

func expectReason(t *testing.T, reason string) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("expected %q, got %v", reason, err)
		}
	}
}

func (c *cluster) members() (list admin.List) {
	c.t.Helper()
	c.until("the members are listed", func() bool {
		output, err := c.command("members", "--json")
		return err == nil && json.Unmarshal([]byte(output), &list) == nil
	})
	return list
}

// add starts the new servers too.
func (c *cluster) add(count int) {
	c.t.Helper()
	c.members()
	for line := range strings.Lines(c.succeed("add", "--count", fmt.Sprint(count))) {
		var host int
		_, err := fmt.Sscanf(line, "Added host %d", &host)
		must(c.t, err)
		c.start(host)
	}
}

func (c *cluster) untilServing(count int) {
	c.t.Helper()
	c.until(fmt.Sprint("exactly ", count, " servers serve"), func() bool {
		servers := slices.DeleteFunc(c.members().Members, func(row admin.Row) bool { return row.Store == "none" })
		return len(servers) == count && !slices.ContainsFunc(servers, func(row admin.Row) bool { return row.Store != "serving" })
	})
}

func (c *cluster) clientFolder() string {
	dir := c.t.TempDir()
	for _, name := range []string{"cluster.json", "client.key", "group.json"} {
		data, err := os.ReadFile(filepath.Join(c.Dir, name))
		must(c.t, err)
		must(c.t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return dir
}

func (c *cluster) expectReceipt(key client.GroupKey) {
	c.t.Helper()
	receipt, err := c.client.Certify(c.t.Context(), client.Words("SET", "certified", "yes"))
	must(c.t, err)
	if err := receipt.Verify(key); err != nil || string(receipt.Reply) != "+OK\r\n" {
		c.t.Errorf("the receipt has %q, %v", receipt.Reply, err)
	}
	for _, forged := range []client.Receipt{
		{Request: receipt.Request, Reply: []byte("-ERR\r\n"), Proof: receipt.Proof},
		{Request: client.Words("SET", "certified", "no"), Reply: receipt.Reply, Proof: receipt.Proof},
	} {
		expectReason(c.t, "forged")(nil, forged.Verify(key))
	}
}

func (c *cluster) stealShare(host int) *threshold.Share {
	var stolen struct{ Shares map[uint64]*threshold.Share }
	c.until("the replica holds one share", func() bool {
		record, _ := c.ReplicaBerth(host).Generation()
		data, _ := os.ReadFile(filepath.Join(c.ReplicaBerth(host).GenerationDir(record.Generation), "shares"))
		stolen, _ = wire.Decode[struct{ Shares map[uint64]*threshold.Share }](data)
		return len(stolen.Shares) == 1
	})
	for _, share := range stolen.Shares {
		return share
	}
	return nil
}

func TestTheWholeGroupMovesAndTheRetiredOneFoolsNobody(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "1h", "--evict-after", "8s")
	c.startAll()
	c.add(6)
	c.untilServing(6)
	key, sleeper, misled := c.members().Key, c.clientFolder(), c.clientFolder()
	var retired []impostor
	for host := range c.Hosts {
		controllerKey, err := c.ControllerKey(host)
		must(t, err)
		retired = append(retired, impostor{key: controllerKey})
	}
	retired[0].share = c.stealShare(0)
	load := c.record()

	expectReason(t, "not a member")(c.command("remove", "99"))
	c.hosts[0].Kill()
	c.until("the dead host has lost its seat", func() bool { return c.members().Members[0].Host != 0 })
	c.untilHealthy()
	c.until("the key has been reshared", func() bool {
		retired[1].share = c.stealShare(1)
		return retired[1].share.Round > retired[0].share.Round
	})
	c.succeed("remove", "1", "2", "3", "4", "5", "--wait")
	c.untilHealthy()
	load.check()
	c.expectReceipt(key)
	if list := c.members(); list.Key != key || len(list.Members) != 6 {
		t.Errorf("after the move: %+v", list)
	}
	for host := 1; host < len(c.Hosts); host++ {
		c.until("a retired host has erased its keys", func() bool {
			left, _ := filepath.Glob(filepath.Join(c.HostDir(host), "generation-*"))
			return len(left) == 0
		})
	}

	woken, err := client.Open(sleeper)
	must(t, err)
	defer woken.Close()
	if results, err := woken.Read(t.Context(), client.Words("GET", "certified")); err != nil || string(results[0].Reply) != "$3\r\nyes\r\n" {
		t.Errorf("a client that slept through the move got %+v, %v", results, err)
	}

	// An attacker now has every retired host, and the two shares that it stole at different times.
	for host, fake := range retired {
		c.hosts[host].Kill()
		fake.serve(t, c.Hosts[host], retired[1].share.Commits)
	}
	stale, err := site.Load(misled)
	must(t, err)
	clientKey, err := stale.ClientKey()
	must(t, err)
	directory := trust.Watch(t.Context(), &stale.Config, clientKey)
	must(t, directory.Settle(t.Context()))
	if _, err := trust.Call(t.Context(), directory, 0, wire.ReadPath, nil); err != nil {
		t.Fatal("the impostors do not answer: ", err)
	}
	expectReason(t, "too few replicas sign")(directory.Renew(t.Context()))
	expectReason(t, "no lease")(trust.Call(t.Context(), directory.KeepLease(t.Context()), 0, wire.ReadPath, nil))
}

// impostor plays a retired host's controller and replica.
type impostor struct {
	key   []byte
	share *threshold.Share
}

func (i impostor) serve(t *testing.T, host site.Host, commits []wire.GroupKey) {
	anyone, secret := func(wire.Key) bool { return true }, wire.NewSecret(99)
	controller, replica := link.NewServer(i.key, anyone), link.NewServer(secret.LinkKey(), anyone)
	link.Route(controller, wire.ReportPath, anyone, func(ctx context.Context, watch wire.Watch) (wire.Report, error) {
		if watch.Generation == secret.Generation {
			<-ctx.Done()
		}
		return wire.Report{Identity: secret.Identity(), Phase: wire.Serving}, nil
	})
	link.Route(replica, wire.ReadPath, anyone, func(context.Context, [][]byte) ([][]byte, error) { return nil, nil })
	link.Route(replica, wire.SignPath, anyone, func(_ context.Context, question wire.Question) (wire.Testimony, error) {
		testimony := wire.Testimony{Statement: wire.Encode(wire.Header{Epoch: 1})}
		if i.share != nil {
			testimony.Partial = i.share.Sign(question.Message(testimony.Statement))
		}
		testimony.Commits = commits
		return testimony, nil
	})
	for address, server := range map[string]*link.Server{host.ControllerAddress: controller, host.ReplicaAddress: replica} {
		listener, err := net.Listen("tcp", address)
		must(t, err)
		go server.Serve(t.Context(), listener)
	}
}

func refusesForgedAndReplayedCommands(c *cluster) {
	clientKey, err := c.ClientKey()
	must(c.t, err)
	adminKey, err := c.AdminKey()
	must(c.t, err)
	directory := trust.Watch(c.t.Context(), &c.Config, clientKey)
	must(c.t, directory.Settle(c.t.Context()))
	order := func(sealed []byte) (wire.Outcome, error) {
		return trust.Call(c.t.Context(), directory, 1, wire.OrderPath, sealed)
	}
	removal := ledger.Command{Members: &membership.Command{Remove: &membership.Removal{}}}
	batch := wire.Batch{Deadline: 1, Requests: [][]byte{wire.Encode(removal)}}
	expectReason(c.t, "deadline has passed")(order(wire.Seal(c.ID, adminKey, batch).Bytes))
	expectReason(c.t, "signature is wrong")(order(wire.Seal(wire.Digest{}, adminKey, batch).Bytes))
	batch.Deadline = time.Now().Add(wire.BatchLifetime).UnixMilli()
	expectReason(c.t, "not a client, an administrator or a member")(order(wire.Seal(c.ID, wire.NewSecret(1).LinkKey(), batch).Bytes))

	place, err := c.Place(6)
	must(c.t, err)
	replay := membership.Command{Add: []wire.Place{place}}
	expectReason(c.t, "stale or replayed")(nil, admin.Open(c.t.Context(), c.Site, adminKey).Order(c.t.Context(), replay))
	serverKey, err := c.ControllerKey(6)
	must(c.t, err)
	expectReason(c.t, "only an administrator")(nil, admin.Open(c.t.Context(), c.Site, serverKey).Order(c.t.Context(), replay))
}

func TestTheCoinIsTheServicesRandomValue(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "1h", "--random", "coin")
	c.environment = []string{liarVariable + "=2"}
	c.startAll()
	c.untilQuorate()
	load := c.record()
	agreesOnTimeAndRandomness(c)
	c.expectRefused("CRASH", "034")
	c.untilAlarmedAreReplaced()
	c.killAll()
	c.startAll()
	load.check()
}

func TestAClusterOfTheFirstFormatOpensWhole(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "1h")
	fresh := c.Config
	shell(t, "cd %q; rm -r host-* admin.key; tar -xJf \"$OLDPWD/testdata/format-1.tar.xz\" --no-same-owner", c.Dir)
	var err error
	c.Site, err = site.Load(c.Dir)
	must(t, err)
	c.Service = fresh.Service
	for slot, host := range fresh.Hosts {
		host.ControllerKey, host.First = c.Hosts[slot].ControllerKey, c.Hosts[slot].First
		c.Hosts[slot] = host
	}
	must(t, c.SaveConfig())
	c.client.Close()
	c.client, err = client.Open(c.Dir)
	must(t, err)
	expectReason(t, "mvee cluster appoint")(c.command("add"))
	c.succeed("appoint")

	c.startAll()
	c.untilHealthy()
	c.expect("$10\r\ncheckpoint", "GET", "before")
	c.expect("$10\r\ncheckpoint", "GET", "after")
	c.expect(":11", "INCR", "n")
	c.untilReplaced(c.signal(0, syscall.SIGKILL))
	c.expectReceipt(c.members().Key)
	c.succeed("add")
}
