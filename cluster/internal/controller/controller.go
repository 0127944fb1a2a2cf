// Package controller refreshes one host's replica and certifies its keys. It is trusted, so it takes no orders:
// what it believes of the cluster comes from t+1 replicas, and its own replica can only bring its turn forward.
package controller

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"mvee/cluster/client"
	"mvee/cluster/internal/await"
	"mvee/cluster/internal/confine"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

type controller struct {
	site      *site.Site
	slot      int
	directory *trust.Directory
	cluster   *client.Client
	host      *host

	suspicion           string    // why the turn is brought forward
	lastKeptUp          time.Time // or the cluster itself did not
	lastQuorate         time.Time // the others could have done without this replica
	restartedRecoveries int
	commandEnded        <-chan struct{}

	report  atomic.Pointer[wire.Report]
	changed await.Signal
}

// Run keeps a host's replica running until the context ends.
func Run(ctx context.Context, cluster *site.Site, slot int, layout install.Layout) error {
	key, err := cluster.ControllerKey(slot)
	if err != nil {
		return err
	}
	lock, err := lockHost(ctx, cluster.HostDir(slot))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	listener, err := net.Listen("tcp", cluster.Hosts[slot].ControllerAddress)
	if err != nil {
		return err
	}
	defer listener.Close()
	if !confine.Available() {
		log.Print("this kernel has no Landlock, so an intruder in the replica could read the controller's key")
	}
	c := &controller{site: cluster, slot: slot, lastKeptUp: time.Now(), lastQuorate: time.Now()}
	if c.host, err = openHost(cluster, slot, layout); err != nil {
		return err
	}
	defer c.host.stop()
	c.publish(wire.Starting, nil)

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c.directory = trust.Watch(ctx, &cluster.Config, key)
	c.cluster = client.Over(ctx, c.directory, key)
	server := link.NewServer(key, c.directory.Knows)
	link.Route(server, wire.ReportPath, c.directory.Knows, c.answer)
	go func() { fail(server.Serve(ctx, listener)) }()
	for ctx.Err() == nil {
		if err := c.step(ctx); err != nil {
			return err
		}
	}
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}

// lockHost waits a little, for a predecessor that is being killed.
func lockHost(ctx context.Context, dir string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(dir, "lock"))
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another controller is running in %s", dir)
	}
	return lock, err
}

func (c *controller) publish(phase wire.Phase, alerts []string) {
	c.report.Store(&wire.Report{Identity: c.host.identity, Born: c.host.generation.Born.UnixMilli(), Phase: phase,
		Pid: c.host.pid(), Executable: c.host.executable, Alerts: alerts})
	c.changed.Notify()
}

func (c *controller) answer(ctx context.Context, known uint64) (wire.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, trust.Hold)
	defer cancel()
	c.changed.Until(ctx, func() bool { return c.report.Load().Identity.Generation != known })
	return *c.report.Load(), nil
}
