// Package client sends requests to a cluster's service, and accepts only replies on which enough replicas agree.
//
// A Client may be used from many goroutines. It joins their requests into batches, so one Client is much faster
// than several.
package client

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"mvee/cluster/internal/site"
	"mvee/cluster/internal/trust"
	"mvee/cluster/internal/wire"
)

// MaxRequestSize bounds one request.
const MaxRequestSize = wire.MaxBatchBytes

// One batch of writes and one of reads are in flight at a time, while later requests gather into the next ones.
// The next batch waits at most this long for more.
const maxLinger = 20 * time.Millisecond

// Large writes go beside those, so that one is sent while another is ordered. More would make blocks time out.
const largeLanes = 2

var (
	// ErrHarmful means that the request stopped the service when it was tried. It had no effect.
	ErrHarmful = errors.New("the request was refused because it stops the service")
	// ErrUnknown means that no agreed reply came in time. The request took effect once or not at all.
	ErrUnknown = errors.New("the cluster did not answer, and the request may or may not have taken effect")
	// ErrClosed means that the client was closed. A request under way may still take effect.
	ErrClosed = errors.New("the client is closed")
)

// Result is the service's reply to one request, or why there is none.
type Result struct {
	Reply []byte
	Err   error
}

// Client is a connection to every replica.
type Client struct {
	directory     *trust.Directory
	key           ed25519.PrivateKey
	lifetime      context.Context
	close         context.CancelFunc
	writes, reads chan *call
	large         chan *call // writes that would have a batch to themselves
	orderedReads  atomic.Int64
}

// call is the requests of one Execute or Read.
type call struct {
	requests [][]byte
	results  []Result
	done     chan struct{}
}

// Open uses cluster.json, client.key and group.json in a cluster's folder. The cluster need not be running yet.
func Open(dir string) (*Client, error) {
	cluster, err := site.Load(dir)
	if err != nil {
		return nil, err
	}
	key, err := cluster.ClientKey()
	if err != nil {
		return nil, err
	}
	lifetime, stop := context.WithCancel(context.Background())
	client := Over(lifetime, trust.GroupOf(cluster).Watch(lifetime, key).KeepLease(lifetime), key)
	client.close = stop
	return client, nil
}

// Over is for the cluster's own programs, which already follow the controllers.
func Over(ctx context.Context, directory *trust.Directory, key ed25519.PrivateKey) *Client {
	client := start(ctx, directory, key, newSession)
	client.large = make(chan *call)
	for range largeLanes {
		go client.runLane(client.large, newSession(client).order)
	}
	return client
}

// OfReplica is Over for a replica, which has only one session and must number its batches onwards after a restart.
func OfReplica(ctx context.Context, directory *trust.Directory, key ed25519.PrivateKey) *Client {
	return start(ctx, directory, key, func(client *Client) *session {
		return &session{Client: client, sequence: uint64(time.Now().UnixNano())}
	})
}

func start(ctx context.Context, directory *trust.Directory, key ed25519.PrivateKey, open func(*Client) *session) *Client {
	client := &Client{directory: directory, key: key, writes: make(chan *call), reads: make(chan *call)}
	client.lifetime, client.close = context.WithCancel(ctx)
	go client.runLane(client.writes, open(client).order)
	go client.runLane(client.reads, client.read)
	return client
}

// Close ends all calls.
func (c *Client) Close() { c.close() }

// OrderedReads counts the calls of Read that had to be ordered.
func (c *Client) OrderedReads() int64 { return c.orderedReads.Load() }

// Execute orders the requests, one after the other, and returns a result for each. Each takes effect exactly once
// if its result has a reply. It blocks while the cluster is saturated.
func (c *Client) Execute(ctx context.Context, requests ...[]byte) ([]Result, error) {
	for _, request := range requests {
		if len(request) > MaxRequestSize {
			return nil, fmt.Errorf("a request of %d bytes exceeds the limit of %d", len(request), MaxRequestSize)
		}
	}
	if c.large != nil && wire.TotalSize(requests) > wire.MaxBatchBytes/2 {
		return c.enqueue(ctx, c.large, requests)
	}
	return c.enqueue(ctx, c.writes, requests)
}

// Read is Execute for requests that change nothing. It skips the ordering when the replicas agree, and is
// linearizable either way.
func (c *Client) Read(ctx context.Context, requests ...[]byte) ([]Result, error) {
	if wire.CheckRequests(requests) == nil {
		if results, err := c.enqueue(ctx, c.reads, requests); err != nil || results != nil {
			return results, err
		}
	}
	c.orderedReads.Add(1)
	return c.Execute(ctx, requests...)
}

func (c *Client) enqueue(ctx context.Context, queue chan<- *call, requests [][]byte) ([]Result, error) {
	waiting := &call{requests: requests, done: make(chan struct{})}
	for {
		select {
		case queue <- waiting:
			queue = nil
		case <-waiting.done:
			return waiting.results, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.lifetime.Done():
			return nil, ErrClosed
		}
	}
}

// runLane serves at once all the calls that are waiting, up to one batch.
func (c *Client) runLane(queue <-chan *call, serve func([]*call)) {
	var next *call
	var calls []*call
	var took time.Duration
	for {
		// Callers that were just answered tend to come back together, and a batch costs far more than a request.
		expected, lingering := len(calls), time.After(min(took/3, maxLinger))
		if next == nil {
			select {
			case next = <-queue:
			case <-c.lifetime.Done():
				return
			}
		}
		calls = nil
		var room budget
		for next != nil && (room.take(next.requests...) || len(calls) == 0) {
			calls = append(calls, next)
			next = following(queue, len(calls) < expected, lingering)
		}
		started := time.Now()
		serve(calls)
		took = time.Since(started)
		for _, served := range calls {
			close(served.done)
		}
	}
}

// following returns a call that is waiting, or if patient one that comes in time, or nil.
func following(queue <-chan *call, patient bool, deadline <-chan time.Time) *call {
	select {
	case next := <-queue:
		return next
	default:
	}
	if patient {
		select {
		case next := <-queue:
			return next
		case <-deadline:
		}
	}
	return nil
}

// budget counts what goes into one batch.
type budget struct{ requests, bytes int }

// take returns false once the batch is overfull.
func (b *budget) take(requests ...[]byte) bool {
	b.requests += len(requests)
	b.bytes += wire.TotalSize(requests)
	return b.requests <= wire.MaxBatchRequests && b.bytes <= wire.MaxBatchBytes
}
