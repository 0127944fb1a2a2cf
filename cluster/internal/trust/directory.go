// Package trust knows which keys are current, and calls replicas under them.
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

// Directory follows every controller of a cluster.
type Directory struct {
	Config  *site.Config
	Changed await.Signal // at each new key, and when a controller is first heard or missed
	own     ed25519.PrivateKey
	entries []atomic.Pointer[entry]
}

type entry struct {
	report  wire.Report
	replica *link.Peer
	expires time.Time
	problem error // from the latest attempt to renew
}

// Watch follows the controllers until the context ends.
func Watch(ctx context.Context, config *site.Config, own ed25519.PrivateKey) *Directory {
	directory := &Directory{Config: config, own: own, entries: make([]atomic.Pointer[entry], len(config.Hosts))}
	for slot := range config.Hosts {
		go directory.follow(ctx, slot)
	}
	return directory
}

func (d *Directory) follow(ctx context.Context, slot int) {
	host := d.Config.Hosts[slot]
	controller := link.NewPeer(d.own, host.ControllerAddress, host.ControllerKey)
	defer controller.Close()
	var known entry
	for ctx.Err() == nil {
		previous, asked := known, time.Now()
		attempt, cancel := context.WithTimeout(ctx, Lease/2)
		report, err := link.Call(attempt, controller, wire.ReportPath, known.report.Identity.Generation)
		cancel()
		if known.problem = err; err == nil {
			known.report, known.expires = report, asked.Add(Lease)
		}
		if known.report.Identity != previous.report.Identity {
			previous.close()
			known.replica = link.NewPeer(d.own, host.ReplicaAddress, report.Identity.Link)
		}
		published := known
		if d.entries[slot].Swap(&published) == nil || known.replica != previous.replica {
			d.Changed.Notify()
		}
		if err != nil {
			await.Sleep(ctx, retryPause)
		}
	}
	known.close()
}

func (e *entry) close() {
	if e.replica != nil {
		e.replica.Close()
	}
}

func (d *Directory) current(slot int) (*entry, error) {
	found := d.entries[slot].Load()
	switch {
	case found != nil && time.Now().Before(found.expires):
		return found, nil
	case found != nil && found.problem != nil:
		return nil, fmt.Errorf("its controller cannot be reached: %w", found.problem)
	}
	return nil, errors.New("its controller has not answered")
}

// Report returns a controller's latest word, if that still holds.
func (d *Directory) Report(slot int) (wire.Report, error) {
	found, err := d.current(slot)
	if err != nil {
		return wire.Report{}, err
	}
	return found.report, nil
}

// Settle waits until every controller has answered or failed once.
func (d *Directory) Settle(ctx context.Context) error {
	return d.Changed.Until(ctx, func() bool {
		for slot := range d.entries {
			if d.entries[slot].Load() == nil {
				return false
			}
		}
		return true
	})
}

// IsReplica tells whether the key is the link key of a current replica.
func (d *Directory) IsReplica(key wire.Key) bool {
	for slot := range d.entries {
		if found := d.entries[slot].Load(); found != nil && found.report.Identity.Link == key {
			return time.Now().Before(found.expires)
		}
	}
	return false
}

// Knows tells whether the key has any part in the cluster.
func (d *Directory) Knows(key wire.Key) bool { return d.Config.MaySend(key) || d.IsReplica(key) }

// Call asks one replica. Its answer counts only if its key is still current when the answer arrives.
func Call[Request, Response any](ctx context.Context, directory *Directory, slot int,
	path wire.Path[Request, Response], request Request,
) (response Response, err error) {
	found, err := directory.current(slot)
	if err == nil {
		response, err = link.Call(ctx, found.replica, path, request)
	}
	if err == nil && !directory.IsReplica(found.replica.Key) {
		err = errors.New("its key was retired")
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
	answers := make(chan Answer[Response], len(directory.entries))
	for slot := range directory.entries {
		go func() {
			response, err := Call(ctx, directory, slot, path, request)
			answers <- Answer[Response]{slot, response, err}
		}()
	}
	return answers
}
