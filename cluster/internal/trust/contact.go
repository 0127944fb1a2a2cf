// Package trust knows which keys are current, and calls replicas and storage servers under them.
//
// A key counts only while its controller keeps confirming it. So a retired key is refused even by a process that
// was offline when it was retired, and no clocks need to agree.
package trust

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/link"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/wire"
)

const (
	// Lease is how long a controller's word holds, counted from when it was asked for.
	Lease = 8 * time.Second
	// Hold is how long a controller delays an answer that has no new keys.
	Hold = time.Second

	retryPause = 100 * time.Millisecond
)

// Contact follows what one controller says of one of its processes.
type Contact struct {
	Close   context.CancelFunc
	host    site.Host
	role    int
	address string // of the process
	entry   atomic.Pointer[entry]
}

type entry struct {
	report      wire.Report
	process     *link.Peer
	expires     time.Time
	certificate *wire.Certificate
	problem     error // from the latest attempt to renew
}

// Follow starts a contact with a host's storage server. It signals each new key, and the first answer or failure.
func (g *Group) Follow(ctx context.Context, own ed25519.PrivateKey, place wire.Place, changed *await.Signal) *Contact {
	contact := &Contact{host: g.Config.HostAt(place), role: wire.StoreRole, address: site.StoreAddress(place)}
	return contact.start(ctx, g, own, changed)
}

func (c *Contact) start(ctx context.Context, group *Group, own ed25519.PrivateKey, changed *await.Signal) *Contact {
	ctx, c.Close = context.WithCancel(ctx)
	go c.follow(ctx, group, own, changed)
	return c
}

func (c *Contact) follow(ctx context.Context, group *Group, own ed25519.PrivateKey, changed *await.Signal) {
	controller := link.NewPeer(own, c.host.ControllerAddress, c.host.ControllerKey)
	defer controller.Close()
	var known entry
	for ctx.Err() == nil {
		previous, asked := known, time.Now()
		attempt, cancel := context.WithTimeout(ctx, Lease/2)
		report, err := link.Call(attempt, controller, wire.ReportPath,
			wire.Watch{Role: c.role, Generation: known.report.Identity.Generation})
		cancel()
		if err != nil {
			err = fmt.Errorf("its controller cannot be reached: %w", err)
		} else {
			known.certificate = report.Group
			group.Hear(report.Group)
		}
		if err == nil && report.Phase == wire.Absent {
			known.expires, err = asked, errors.New("its host does not run it now")
		}
		if known.problem = err; err == nil {
			known.report, known.expires = report, asked.Add(Lease)
		}
		if known.report.Identity != previous.report.Identity {
			previous.close()
			known.process = link.NewPeer(own, c.address, report.Identity.Link)
		}
		published := known
		if c.entry.Swap(&published) == nil || known.process != previous.process {
			changed.Notify()
		}
		if err != nil {
			await.Sleep(ctx, retryPause)
		}
	}
	c.entry.Store(&entry{problem: ctx.Err()})
	known.close()
}

func (e *entry) close() {
	if e.process != nil {
		e.process.Close()
	}
}

// Settled tells whether the controller has answered or failed once.
func (c *Contact) Settled() bool { return c.entry.Load() != nil }

func (c *Contact) current() (*entry, error) {
	found := c.entry.Load()
	switch {
	case found != nil && time.Now().Before(found.expires):
		return found, nil
	case found != nil && found.problem != nil:
		return nil, found.problem
	}
	return nil, errors.New("its controller has not answered")
}

// Report returns the controller's latest word, if that still holds.
func (c *Contact) Report() (wire.Report, error) {
	found, err := c.current()
	if err != nil {
		return wire.Report{}, err
	}
	return found.report, nil
}

func (c *Contact) has(key wire.Key) bool {
	found := c.entry.Load()
	return found != nil && found.report.Identity.Link == key && time.Now().Before(found.expires)
}

// Ask calls the process. Its answer counts only if its key is still current when the answer arrives.
func Ask[Request, Response any](ctx context.Context, contact *Contact, path wire.Path[Request, Response], request Request,
) (response Response, err error) {
	found, err := contact.current()
	if err == nil {
		response, err = link.Call(ctx, found.process, path, request)
	}
	if err == nil && !contact.has(found.process.Key) {
		return *new(Response), errors.New("its key was retired")
	}
	return response, err
}
