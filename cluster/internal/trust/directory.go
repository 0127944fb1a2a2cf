package trust

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

// Directory follows the controller of every seat, wherever the seats move.
type Directory struct {
	*Group
	Changed  await.Signal // at each new key or lease, and when a controller is first heard or missed
	contacts []atomic.Pointer[Contact]
	lease    atomic.Pointer[lease] // nil if none is needed

	reseating sync.Mutex
	start     func(*Contact) *Contact
}

// Watch follows the controllers until the context ends.
func Watch(ctx context.Context, config *site.Config, own ed25519.PrivateKey) *Directory {
	return NewGroup(config).Watch(ctx, own)
}

// Watch follows the controllers until the context ends.
func (g *Group) Watch(ctx context.Context, own ed25519.PrivateKey) *Directory {
	d := &Directory{Group: g, contacts: make([]atomic.Pointer[Contact], len(g.Config.Hosts))}
	d.start = func(contact *Contact) *Contact { return contact.start(ctx, g, own, &d.Changed) }
	d.reseat()
	go g.Changed.Until(ctx, func() bool {
		d.reseat()
		d.Changed.Notify()
		return false
	})
	return d
}

func (d *Directory) reseat() {
	d.reseating.Lock()
	defer d.reseating.Unlock()
	// A certificate may have come before the key did.
	for slot := range d.contacts {
		if contact := d.contacts[slot].Load(); contact != nil && contact.Settled() {
			d.Hear(contact.entry.Load().certificate)
		}
	}
	seats, _ := d.Seats()
	for slot, place := range seats {
		host := d.Config.HostAt(place)
		if old := d.contacts[slot].Load(); old == nil || old.host != host {
			if d.contacts[slot].Store(d.start(&Contact{host: host, role: slot, address: host.ReplicaAddress})); old != nil {
				old.Close()
			}
		}
	}
}

// Host returns the addresses of a slot's present host.
func (d *Directory) Host(slot int) site.Host { return d.contacts[slot].Load().host }

// Report returns a controller's latest word, if that still holds.
func (d *Directory) Report(slot int) (wire.Report, error) { return d.contacts[slot].Load().Report() }

// Settle waits until every controller has answered or failed once.
func (d *Directory) Settle(ctx context.Context) error { return d.Changed.Until(ctx, d.settled) }

func (d *Directory) settled() bool {
	d.reseat()
	return !d.any(func(c *Contact) bool { return !c.Settled() })
}

func (d *Directory) any(holds func(*Contact) bool) bool {
	for slot := range d.contacts {
		if holds(d.contacts[slot].Load()) {
			return true
		}
	}
	return false
}

// IsReplica tells whether the key is the link key of a current replica.
func (d *Directory) IsReplica(key wire.Key) bool {
	return d.any(func(c *Contact) bool { return c.has(key) })
}

// IsTrusted tells whether the key belongs to a client, an administrator or the controller of a seat.
func (g *Group) IsTrusted(key wire.Key) bool {
	seats, _ := g.Seats()
	return g.Config.IsClient(key) || g.Config.IsAdmin(key) ||
		slices.ContainsFunc(seats, func(seat wire.Place) bool { return seat.Key == key })
}

// Call asks one replica.
func Call[Request, Response any](ctx context.Context, directory *Directory, slot int,
	path wire.Path[Request, Response], request Request,
) (response Response, err error) {
	if _, err = directory.Fresh(); err == nil {
		response, err = Ask(ctx, directory.contacts[slot].Load(), path, request)
	}
	if err != nil {
		return *new(Response), fmt.Errorf("replica %d: %w", slot, err)
	}
	return response, nil
}

// Answer is what one replica returned.
type Answer[Response any] struct {
	Slot     int
	Response Response
	Err      error
}

// CallAll asks every replica at once. The channel gets one answer from each, and need not be drained.
func CallAll[Request, Response any](ctx context.Context, directory *Directory,
	path wire.Path[Request, Response], request Request,
) <-chan Answer[Response] {
	return each(directory, func(slot int) (Response, error) { return Call(ctx, directory, slot, path, request) })
}

func each[Response any](directory *Directory, ask func(slot int) (Response, error)) <-chan Answer[Response] {
	answers := make(chan Answer[Response], len(directory.contacts))
	for slot := range directory.contacts {
		go func() {
			response, err := ask(slot)
			answers <- Answer[Response]{slot, response, err}
		}()
	}
	return answers
}
