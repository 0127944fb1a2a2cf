package firewall

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"mvee/cluster/client"
)

// model stands in for the kernel and the cluster. A packet is a flow's number of two bytes and an action; flows
// that say orderFirst pass once they have been ordered.
type model struct {
	packets chan Packet
	sent    uint32

	mutex                 sync.Mutex
	open                  map[[2]byte]bool
	noQuorum, noAgreement bool
	ordered               int
	decisions             []Decision
}

const orderingTime = 30 * time.Millisecond

func startModel(t *testing.T) *model {
	m := &model{packets: make(chan Packet, maxQueued), open: map[[2]byte]bool{}}
	go Forward(t.Context(), m, m, m)
	time.Sleep(2 * orderingTime)
	return m
}

func (m *model) with(change func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	change()
}

func (m *model) Receive(packets []Packet) ([]Packet, error) {
	if packet, open := <-m.packets; open {
		return append(packets, packet), nil
	}
	return nil, net.ErrClosed
}

func (m *model) Close() error {
	close(m.packets)
	return nil
}

func (m *model) Decide(decisions []Decision) error {
	m.with(func() { m.decisions = append(m.decisions, decisions...) })
	return nil
}

func (m *model) Execute(ctx context.Context, requests ...[]byte) (results []client.Result, err error) {
	for waiting := true; waiting; m.with(func() { waiting = m.noQuorum }) {
		select {
		case <-time.After(orderingTime):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	m.with(func() {
		for _, request := range requests[:len(requests)-1] {
			m.open[[2]byte(request[10:])] = true
			m.ordered++
			results = append(results, client.Result{Reply: []byte{byte(pass)}})
		}
	})
	return append(results, client.Result{Reply: make([]byte, binary.Size(markReply{}))}), nil
}

func (m *model) Query(_ context.Context, request []byte) (verdicts []byte, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.noAgreement {
		return nil, client.ErrNoAgreement
	}
	for rest := request[2+len(mark{}):]; len(rest) > 0; rest = rest[11:] {
		name, wanted := [2]byte(rest[8:]), action(rest[10])
		if wanted == orderFirst && m.open[name] {
			wanted = pass
		}
		verdicts = append(verdicts, byte(wanted), 0, 1, name[0], name[1], 0, 0, 0)
	}
	return verdicts, nil
}

func (m *model) send(flow int, wanted action) {
	m.packets <- Packet{ID: m.sent, Start: []byte{byte(flow), byte(flow >> 8), byte(wanted)}}
	m.sent++
}

// passesAtOnce sends a packet of an established connection.
func (m *model) passesAtOnce() (passed bool) {
	m.send(0xffff, pass)
	synctest.Wait()
	m.with(func() { passed = m.decisions[len(m.decisions)-1] == Decision{m.sent - 1, true} })
	return passed
}

func TestEachPacketIsDecidedOnceAndFlowsStayInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const flows, packets = 200, 5000
		m, random := startModel(t), rand.New(rand.NewPCG(5, 6))
		var flowOf []int
		for range packets {
			flowOf = append(flowOf, random.IntN(flows))
			m.send(flowOf[m.sent], []action{orderFirst, drop}[flowOf[m.sent]%2])
			time.Sleep(time.Duration(random.IntN(100)) * time.Microsecond)
		}
		time.Sleep(time.Second)
		m.with(func() {
			next := map[int]uint32{}
			for _, decision := range m.decisions {
				flow := flowOf[decision.ID]
				if decision.ID < next[flow] || decision.Pass != (flow%2 == 0) {
					t.Fatalf("flow %d: %+v, with %d next", flow, decision, next[flow])
				}
				next[flow] = decision.ID + 1
			}
			if len(m.decisions) != packets || m.ordered != flows/2 {
				t.Errorf("%d packets were decided and %d ordered", len(m.decisions), m.ordered)
			}
		})
	})
}

func TestAFloodOfOpenersHoldsUpNoEstablishedConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startModel(t)
		for index := range 4 * maxQueued {
			m.send(index%10_000, orderFirst)
		}
		if !m.passesAtOnce() {
			t.Error("an established connection waited")
		}
		m.with(func() {
			if held := int(m.sent) - len(m.decisions); held > 2*maxOpeners+maxParked || held >= maxQueued {
				t.Error("packets held: ", held)
			}
		})
	})
}

func TestAChangeIsOrderedOnceARoundAndNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startModel(t)
		for range 100 {
			m.send(1, passThenOrder)
		}
		synctest.Wait()
		m.with(func() {
			if len(m.decisions) != 100 {
				t.Error("decided at once: ", len(m.decisions))
			}
		})
		time.Sleep(time.Second)
		m.with(func() {
			if m.ordered < 1 || m.ordered > 2 {
				t.Error("ordered: ", m.ordered)
			}
		})
	})
}

func TestNothingPassesWithoutAgreementOrAQuorum(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := startModel(t)
		for _, fault := range []*bool{&m.noAgreement, &m.noQuorum} {
			m.with(func() { *fault = true })
			if time.Sleep(Lease); m.passesAtOnce() {
				t.Error("a packet passed")
			}
			m.with(func() { *fault = false })
			if time.Sleep(2 * markInterval); !m.passesAtOnce() {
				t.Error("no packet passes after the fault")
			}
		}
	})
}
