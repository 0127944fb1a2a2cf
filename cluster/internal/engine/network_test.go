package engine

import (
	"context"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cometbft/cometbft/p2p"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// countingReactor counts the peers that have been let in.
type countingReactor struct {
	*p2p.BaseReactor
	admitted atomic.Int64
}

func (r *countingReactor) AddPeer(p2p.Peer) { r.admitted.Add(1) }

// startNetwork runs one host's transport, and a controller that vouches for whatever the pointer holds.
func startNetwork(t *testing.T, cluster *site.Site, slot int) (*Engine, *countingReactor, *atomic.Pointer[wire.Identity]) {
	key, err := cluster.ControllerKey(slot)
	check(t, err)
	record, err := cluster.ReplicaBerth(slot).Generation()
	check(t, err)
	vouched := new(atomic.Pointer[wire.Identity])
	vouched.Store(&cluster.Hosts[slot].First)
	trusted := trust.NewGroup(&cluster.Config).IsTrusted
	controller := link.NewServer(key, trusted)
	link.Route(controller, wire.ReportPath, trusted, func(ctx context.Context, _ wire.Watch) (wire.Report, error) {
		await.Sleep(ctx, 10*time.Millisecond)
		return wire.Report{Identity: *vouched.Load(), Phase: wire.Serving}, nil
	})
	listener, err := net.Listen("tcp", cluster.Hosts[slot].ControllerAddress)
	check(t, err)
	go controller.Serve(t.Context(), listener)

	engine := &Engine{slot: slot, secret: record.Secret, directory: trust.Watch(t.Context(), &cluster.Config, key)}
	reactor := &countingReactor{}
	reactor.BaseReactor = p2p.NewBaseReactor("counting", reactor)
	check(t, engine.listen(reactor))
	check(t, engine.network.Start())
	t.Cleanup(func() { engine.network.Stop() })
	go engine.keepPeers(t.Context())
	return engine, reactor, vouched
}

func TestARetiredKeyIsDroppedFromConsensusAndStaysOut(t *testing.T) {
	cluster, err := site.Create(filepath.Join(t.TempDir(), "site"), site.Plan{Replicas: 6, Epoch: time.Hour})
	check(t, err)
	_, _, vouched := startNetwork(t, cluster, 0)
	witness, reactor, _ := startNetwork(t, cluster, 1)
	untilPeers := func(count int) {
		for deadline := time.Now().Add(time.Minute); witness.network.Peers().Size() != count; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the number of peers never became ", count)
			}
		}
	}
	untilPeers(1)
	successor := wire.NewSecret(2).Identity()
	vouched.Store(&successor)
	untilPeers(0)
	before := reactor.admitted.Load()
	time.Sleep(5 * peerCheckInterval) // the old key dials again at each
	if reactor.admitted.Load() != before {
		t.Error("the old key was let in again")
	}
}
