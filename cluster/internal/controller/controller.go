// Package controller is the trusted part of a host. It refreshes the host's replica and storage server and certifies
// their keys, passes the signed configuration on, and probes other hosts. It takes no orders: what it believes of the
// cluster comes from t+1 replicas or bears the group's signature, and its own replica can only bring its turn forward.
package controller

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/child"
	"mvee/cluster/internal/confine"
	"mvee/cluster/internal/install"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/object"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

type controller struct {
	site    *site.Site
	layout  install.Layout
	place   wire.Place
	key     ed25519.PrivateKey
	group   *trust.Group
	archive membership.Archive

	seat    atomic.Pointer[seat] // nil without one
	store   store
	reports sync.Map     // of wire.Report, by role
	changed await.Signal // a report or the seats
}

// Run keeps a host's processes running until the context ends.
func Run(ctx context.Context, cluster *site.Site, host int, layout install.Layout) (err error) {
	c := &controller{site: cluster, layout: layout, group: trust.GroupOf(cluster)}
	if c.place, err = cluster.Place(host); err != nil {
		return err
	}
	if c.key, err = cluster.ControllerKey(host); err != nil {
		return err
	}
	lock, err := site.Lock(ctx, cluster.HostDir(host), "another controller is running")
	if err != nil {
		return err
	}
	defer lock.Unlock()
	listener, err := net.Listen("tcp", cluster.HostAt(c.place).ControllerAddress)
	if err != nil {
		return err
	}
	defer listener.Close()
	if !confine.Available() {
		log.Print("this kernel has no Landlock, so an intruder in the replica could read the controller's key")
	}
	// A server may be given a seat at any time, and must be able to take it.
	if err := errors.Join(child.AdoptOrphans(), checkDigest(cluster.ServiceFile(), cluster.Service), c.loadMembers()); err != nil {
		return err
	}

	server := link.NewServer(c.key, func(key wire.Key) bool { return c.knows(key) || c.isOwnStore(key) })
	server.Shared = cluster.IsClient
	link.Route(server, wire.ReportPath, c.knows, c.answer)
	link.Route(server, wire.ProbePath, c.knows, c.answerProbe)
	link.Route(server, membership.UpdatePath, func(key wire.Key) bool { return c.knows(key) || c.isOwnStore(key) }, c.archive.Answer)
	link.Route(server, object.NeighboursPath, c.isOwnStore, c.answerNeighbours)
	link.Route(server, object.HandedPath, c.isOwnStore, c.noteHanded)
	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return server.Serve(running, listener) })
	for _, task := range []func(context.Context) error{c.keepSeat, c.keepStore, c.followMembers, c.probe, c.announce} {
		tasks.Go(func() error { return task(running) })
	}
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (c *controller) knows(key wire.Key) bool {
	seat := c.seat.Load()
	return c.group.IsTrusted(key) || c.archive.Latest().Knows(key) || seat != nil && seat.directory.IsReplica(key)
}

func (c *controller) publish(role int, report wire.Report) {
	c.reports.Store(role, report)
	c.changed.Notify()
}

func (c *controller) report(role int) wire.Report {
	found, _ := c.reports.Load(role)
	report, _ := found.(wire.Report)
	report.Group = c.group.Known().Certificate
	return report
}

func (c *controller) answer(ctx context.Context, watch wire.Watch) (wire.Report, error) {
	first := c.report(watch.Role)
	c.changed.Within(ctx, trust.Hold, func() bool {
		report := c.report(watch.Role)
		return report.Phase == wire.Absent || report.Identity.Generation != watch.Generation || report.Group != first.Group
	})
	return c.report(watch.Role), nil
}
