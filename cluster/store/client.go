// Package store reads and writes a cluster's sharded objects. It talks to quorums of storage servers, and nothing is
// ordered.
//
// An immutable object is named by its hash. A mutable one is named by its writer's key and a text, and behaves as an
// atomic register. A Client may be used from many goroutines.
package store

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/membership"
	"mvee/cluster/internal/news"
	"mvee/cluster/internal/site"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// ID names an immutable object, and Writer is an Ed25519 public key. As text both are hexadecimal.
type (
	ID     = wire.Digest
	Writer = wire.Key
)

var (
	// ErrNotFound means that a quorum has no such object.
	ErrNotFound = errors.New("the store has no such object")
	// ErrUnavailable means that no quorum answered in time. A write may still have taken effect.
	ErrUnavailable = errors.New("the store did not answer")
)

const (
	// Further operations wait, as a server takes only so many calls from one client.
	maxOperations = 96
	idleLimit     = time.Minute
)

// Client is a connection to the group, and to the servers that it has used lately.
type Client struct {
	key        ed25519.PrivateKey
	directory  *trust.Directory
	archive    membership.Archive
	lifetime   context.Context
	close      context.CancelFunc
	operations chan struct{}
	calls      atomic.Int64 // under way
	changed    await.Signal // the configuration, the lease or a server's key

	mutex   sync.Mutex
	servers map[wire.HostID]*server
}

type server struct {
	*trust.Contact
	used      time.Time
	slowUntil atomic.Int64 // Unix milliseconds; until then others are asked first
}

// Open uses cluster.json, client.key and group.json in a cluster's folder. The client's key is also its writer's key.
func Open(dir string) (*Client, error) {
	cluster, err := site.Load(dir)
	if err != nil {
		return nil, err
	}
	c := &Client{operations: make(chan struct{}, maxOperations), servers: map[wire.HostID]*server{}}
	if c.key, err = cluster.ClientKey(); err != nil {
		return nil, err
	}
	c.lifetime, c.close = context.WithCancel(context.Background())
	group := trust.GroupOf(cluster)
	c.directory = group.Watch(c.lifetime, c.key).KeepLease(c.lifetime)
	go news.ForClient(group, c.key, &c.archive).Run(c.lifetime)
	for _, source := range []*await.Signal{&c.archive.Changed, &c.directory.Changed} {
		go source.Until(c.lifetime, func() bool {
			c.changed.Notify()
			return false
		})
	}
	go c.hangUpIdle()
	return c, nil
}

// Writer is the key under which this client's mutable objects are found.
func (c *Client) Writer() Writer { return wire.KeyOf(c.key) }

// Close gives the servers that were not needed for a quorum a moment to take their copies, and ends all calls.
func (c *Client) Close() {
	for deadline := time.Now().Add(stragglerGrace); c.calls.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	c.close()
}

// configuration returns one that the lease shows to be current.
func (c *Client) configuration(ctx context.Context) (latest *membership.Signed, problem error) {
	err := c.changed.Until(ctx, func() bool {
		var lease *wire.Header
		lease, problem = c.directory.Fresh()
		if latest = c.archive.Latest(); problem == nil && (latest == nil || latest.Header.Layout < lease.Layout) {
			problem = fmt.Errorf("the configuration of epoch %d has not arrived", lease.Layout)
		}
		return problem == nil
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, problem)
	}
	if !latest.Stores() {
		return nil, fmt.Errorf("the store needs %d running servers: add them with mvee cluster add", latest.GroupSize())
	}
	return latest, nil
}

func (c *Client) serversOf(members membership.Group) []*server {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	servers, now := make([]*server, len(members)), time.Now()
	for index, member := range members {
		if c.servers[member.ID()] == nil {
			c.servers[member.ID()] = &server{Contact: c.directory.Follow(c.lifetime, c.key, member.Place, &c.changed)}
		}
		servers[index] = c.servers[member.ID()]
		servers[index].used = now
	}
	return servers
}

func (c *Client) hangUpIdle() {
	for await.Sleep(c.lifetime, idleLimit) {
		c.mutex.Lock()
		for id, server := range c.servers {
			if time.Since(server.used) > idleLimit {
				server.Close()
				delete(c.servers, id)
			}
		}
		c.mutex.Unlock()
	}
}
