package firewall

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"mvee/cluster/client"
)

const (
	// Lease is how long packets pass after the cluster has last shown that it can order.
	Lease        = 5 * time.Second
	markInterval = time.Second

	// Beyond these, packets are dropped.
	maxOpeners       = 2048 // for one round of ordering
	maxParked        = 8192
	maxParkedPerFlow = 1024
	// Beyond this, a change waits for its connection's next packet.
	maxChanges = 16384
)

// Packet is one that the kernel holds.
type Packet struct {
	ID     uint32
	Length uint32
	Start  []byte // its first bytes
}

// Decision is the fate of a packet.
type Decision struct {
	ID   uint32
	Pass bool
}

// Queue is where packets wait.
type Queue interface {
	// Receive waits for packets, and appends those that have come.
	Receive([]Packet) ([]Packet, error)
	// Decide releases packets in the order given.
	Decide([]Decision) error
	Close() error
}

// round is what goes through the order together. A mark ends it.
type round struct {
	requests [][]byte
	openers  []opener
	changes  map[verdict]bool
	started  time.Time
}

// opener is a packet that waits for the reply to its request.
type opener struct {
	id      uint32
	flow    flow
	request int
}

// forwarder has two goroutines: one takes packets and never waits for the order, and one orders a round at a time.
type forwarder struct {
	queue   Queue
	querier Querier
	pending chan struct{} // the next round has requests

	mutex    sync.Mutex
	mark     mark
	marked   time.Time // when the mark was asked for
	reported string
	next     round
	// Each flow with an opener has an entry: the packets that came after it. They are judged anew once it has left.
	parked      map[flow][]Packet
	parkedCount int
	decisions   []Decision
}

// Forward runs until the context ends or the queue fails, and closes the queue.
func Forward(ctx context.Context, queue Queue, orderer Orderer, querier Querier) error {
	f := &forwarder{queue: queue, querier: querier, pending: make(chan struct{}, 1),
		next: newRound(), parked: map[flow][]Packet{}}
	tasks, running := errgroup.WithContext(ctx)
	context.AfterFunc(running, func() { queue.Close() })
	tasks.Go(func() error { return f.takePackets(running) })
	tasks.Go(func() error { return f.orderRounds(running, orderer) })
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func newRound() round { return round{changes: map[verdict]bool{}} }

func (f *forwarder) takePackets(ctx context.Context) (err error) {
	for packets := []Packet(nil); err == nil; {
		if packets, err = f.queue.Receive(packets[:0]); err == nil {
			f.mutex.Lock()
			err = f.forward(ctx, packets)
			f.mutex.Unlock()
		}
	}
	return err
}

func (f *forwarder) orderRounds(ctx context.Context, orderer Orderer) error {
	for {
		f.mutex.Lock()
		current := f.next
		f.next = newRound()
		select {
		case <-f.pending:
		default:
		}
		f.mutex.Unlock()

		current.started = time.Now()
		results, err := orderer.Execute(ctx, append(current.requests, markRequest())...)
		if ctx.Err() != nil {
			return nil
		}
		if err := f.finish(ctx, current, results, err); err != nil {
			return err
		}
		select {
		case <-f.pending:
		case <-time.After(markInterval - time.Since(current.started)):
		case <-ctx.Done():
			return nil
		}
	}
}

// finish decides a round's openers, and then the packets that waited behind them.
func (f *forwarder) finish(ctx context.Context, done round, results []client.Result, problem error) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	var reply markReply
	if problem == nil {
		reply, problem = decode[markReply](results[len(done.requests)])
	}
	if problem != nil {
		log.Print("cannot order: ", problem)
	} else if f.mark, f.marked = reply.Mark, done.started; reply.Rules == 0 {
		f.report("dropping every packet, as it has no rules; see mvee cluster firewall load")
	} else if f.leased() {
		f.report(fmt.Sprint("passing packets; rules: ", reply.Rules))
	}
	var released []Packet
	for _, opener := range done.openers {
		passes := problem == nil && f.leased() && slices.Equal(results[opener.request].Reply, []byte{byte(pass)})
		f.decisions = append(f.decisions, Decision{opener.id, passes})
		released = append(released, f.parked[opener.flow]...)
		delete(f.parked, opener.flow)
	}
	f.parkedCount -= len(released)
	return f.forward(ctx, released)
}

func (f *forwarder) leased() bool { return time.Since(f.marked) < Lease }

func (f *forwarder) forward(ctx context.Context, packets []Packet) error {
	for batch := range slices.Chunk(packets, maxQueryPackets) {
		verdicts := f.query(ctx, batch)
		for index, packet := range batch {
			f.follow(packet, verdict(verdicts[index*verdictSize:]))
		}
	}
	if len(f.next.requests) > 0 && len(f.pending) == 0 {
		f.pending <- struct{}{}
	}
	decisions := f.decisions
	f.decisions = decisions[:0]
	return f.queue.Decide(decisions)
}

// query returns verdicts that drop unless the replicas agree on others.
func (f *forwarder) query(ctx context.Context, packets []Packet) []byte {
	if !f.leased() {
		f.report("dropping every packet until the cluster has a quorum")
	} else if verdicts, _ := f.querier.Query(ctx, queryRequest(f.mark, packets)); len(verdicts) == len(packets)*verdictSize {
		return verdicts
	} else {
		f.report("dropping packets on which too few replicas agree")
	}
	return make([]byte, len(packets)*verdictSize)
}

func (f *forwarder) report(condition string) {
	if condition != f.reported {
		f.reported = condition
		log.Print("the firewall is ", condition)
	}
}

func (f *forwarder) follow(packet Packet, verdict verdict) {
	waiting, held := f.parked[verdict.flow()]
	action := verdict.action()
	switch {
	case action == drop:
	case held && len(waiting) < maxParkedPerFlow && f.parkedCount < maxParked:
		f.parked[verdict.flow()] = append(waiting, packet)
		f.parkedCount++
		return
	case held:
		action = drop
	case action == orderFirst && len(f.next.openers) < maxOpeners:
		f.parked[verdict.flow()] = nil
		f.next.openers = append(f.next.openers, opener{packet.ID, verdict.flow(), len(f.next.requests)})
		f.next.requests = append(f.next.requests, packetRequest(packet))
		return
	case action == passThenOrder && !f.next.changes[verdict] && len(f.next.changes) < maxChanges:
		f.next.changes[verdict] = true
		f.next.requests = append(f.next.requests, packetRequest(packet))
	}
	f.decisions = append(f.decisions, Decision{packet.ID, action == pass || action == passThenOrder})
}
