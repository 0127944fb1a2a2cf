package firewall

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"mvee/cluster/internal/firewall/testbed"
	"mvee/cluster/internal/wire"
)

const syn, ack, fin, rst = testbed.SYN, testbed.ACK, testbed.FIN, testbed.RST

func segment(from, to netip.AddrPort, flags byte) []byte { return testbed.TCP(from, to, flags, 0, 0) }

func TestTheLifeOfATCPConnection(t *testing.T) {
	f := start(t, outbound)
	for _, ends := range [][2]netip.AddrPort{{inside, outside}, {inside6, outside6}} {
		near, far := ends[0], ends[1]
		f.expect(drop, "a SYN from outside", segment(far, near, syn))
		f.expect(drop, "an ACK from outside", segment(far, near, ack))
		f.expect(drop, "an ACK with no connection", segment(near, far, ack))
		for step, packet := range handshake(near, far) {
			f.expect([]action{orderFirst, passThenOrder, passThenOrder}[step], "the handshake", packet)
		}
		f.expectCounts(Counts{Established: 1})
		f.expect(pass, "data", segment(near, far, ack))
		f.expect(pass, "an answer", segment(far, near, ack))
		f.expect(drop, "a SYN back along the connection", segment(far, near, syn))
		f.expect(drop, "data to the next port", segment(far, netip.AddrPortFrom(near.Addr(), 1001), ack))

		for range 3 {
			f.wait(24 * time.Hour)
			f.expect(passThenOrder, "data after a day", segment(far, near, ack))
			f.expect(pass, "more data", segment(far, near, ack))
		}
		f.expect(passThenOrder, "a FIN", segment(near, far, fin|ack))
		f.expectCounts(Counts{HalfClosed: 1})
		f.expect(passThenOrder, "the other FIN", segment(far, near, fin|ack))
		f.wait(119 * time.Second)
		f.expect(pass, "the last ACK", segment(near, far, ack))
		f.wait(time.Second)
		f.expect(drop, "data after the end", segment(far, near, ack))
		f.expectCounts(Counts{})
	}
}

func TestOnlyTheEndThatResetCanTakeItBack(t *testing.T) {
	f := start(t, outbound)
	f.order(handshake(inside, outside)...)
	f.expect(passThenOrder, "a forged reset", segment(outside, inside, rst))
	f.expect(passThenOrder, "its end goes on", segment(outside, inside, ack))
	f.expectCounts(Counts{Established: 1})

	f.order(segment(inside, outside, rst), segment(outside, inside, rst), segment(outside, inside, ack))
	f.expectCounts(Counts{Reset: 1})
	f.expect(drop, "a SYN from outside", segment(outside, inside, syn))
	f.expect(orderFirst, "the port's next use", segment(inside, outside, syn))
	f.expectCounts(Counts{Opening: 1})
	f.order(segment(outside, inside, rst|ack))
	f.wait(10 * time.Second)
	f.expectCounts(Counts{})
}

func TestDatagramsAndTheirTimeouts(t *testing.T) {
	f := start(t, outbound)
	question, answer := testbed.UDP(inside, outside, "?"), testbed.UDP(outside, inside, "!")
	f.expect(drop, "an answer to nothing", answer)
	f.expect(orderFirst, "a question", question)
	f.wait(34 * time.Second)
	f.expect(drop, "a late answer", answer)

	f.expect(orderFirst, "a question", question)
	f.expect(pass, "another", question)
	f.expect(passThenOrder, "an answer", answer)
	f.expect(pass, "another", answer)
	f.expectCounts(Counts{Exchanges: 1})
	f.wait(30 * time.Second)
	f.expect(passThenOrder, "a later answer", answer)
	f.wait(200 * time.Second)
	f.expectCounts(Counts{Streams: 1})
	f.wait(3 * time.Second)
	f.expect(drop, "an answer after the timeout", answer)
}

func TestNewRulesSpareOnlyWhatIsEstablished(t *testing.T) {
	f := start(t, outbound)
	f.order(append(handshake(inside, outside), testbed.UDP(inside, outside, "unanswered"))...)
	f.load("pass established")
	f.expect(pass, "data", segment(inside, outside, ack))
	f.expect(drop, "a flow that nobody answered", testbed.UDP(inside, outside, "unanswered"))
	f.expect(drop, "a SYN on the same ports", segment(inside, outside, syn))
	f.load("drop from 198.51.100.2\npass established")
	f.expect(drop, "data from a banned host", segment(outside, inside, ack))
}

func TestICMPBelongsToItsConnection(t *testing.T) {
	f := start(t, outbound)
	for _, family := range []struct {
		near, far                netip.AddrPort
		router                   netip.Addr
		echo, reply, tooBig, odd byte
	}{{inside, outside, ip("203.0.113.1"), 8, 0, 3, 5}, {inside6, outside6, ip("2001:db8:3::1"), 128, 129, 2, 137}} {
		near, far := family.near.Addr(), family.far.Addr()
		f.expect(orderFirst, "a ping", testbed.ICMP(near, far, family.echo, 7, nil))
		f.expect(passThenOrder, "its reply", testbed.ICMP(far, near, family.reply, 7, nil))
		f.expect(drop, "another's reply", testbed.ICMP(far, near, family.reply, 8, nil))
		f.expect(drop, "a ping back", testbed.ICMP(far, near, family.echo, 7, nil))

		sent := segment(family.near, family.far, ack)
		quoted := sent[:len(sent)-12]
		report := testbed.ICMP(family.router, near, family.tooBig, 0, quoted)
		f.expect(drop, "an error with no connection", report)
		f.order(handshake(family.near, family.far)...)
		f.expect(pass, "an error", report)
		f.expect(drop, "an error to a bystander", testbed.ICMP(family.router, near.Next(), family.tooBig, 0, quoted))
		f.expect(drop, "a short quotation", testbed.ICMP(family.router, near, family.tooBig, 0, quoted[:len(quoted)-1]))
		f.expect(drop, "a redirect", testbed.ICMP(family.router, near, family.odd, 0, quoted))
		f.expect(pass, "other ICMP that a rule allows", testbed.ICMP(near, far, family.odd, 0, nil))
	}
}

func TestAFloodPushesOutNoEstablishedConnection(t *testing.T) {
	const capacity, batch = 1 << 17, 1024
	f := start(t, outbound+"\npass tcp to port 443")
	f.order(append(handshake(inside, outside), testbed.UDP(inside, outside, ""), testbed.UDP(outside, inside, ""))...)
	f.wait(5 * time.Second)
	f.order(testbed.UDP(inside, outside, ""))
	server := at("192.0.2.9:443")
	flood := func(network byte, steps func(from netip.AddrPort) [][]byte) {
		for first := 0; first < capacity; first += batch {
			var packets [][]byte
			for index := first; index < first+batch; index++ {
				source := netip.AddrFrom4([4]byte{10, network, 0, byte(index >> 16)})
				packets = append(packets, steps(netip.AddrPortFrom(source, uint16(index)))...)
			}
			f.order(packets...)
		}
	}
	flood(1, func(forged netip.AddrPort) [][]byte {
		return append(handshake(forged, server)[:2], testbed.TCP(forged, server, ack, 101, 1<<30))
	})
	f.expectCounts(Counts{Established: 1, Streams: 1, Opening: capacity - 2})
	f.expect(orderFirst, "a new connection", segment(inside6, outside6, syn))

	flood(2, func(from netip.AddrPort) [][]byte { return handshake(from, server) })
	f.expectCounts(Counts{Established: capacity - 1, Streams: 1})
	f.expect(drop, "a connection too many", segment(inside6, outside6, syn))
	f.expect(pass, "the first connection", segment(outside, inside, ack))
	f.expect(pass, "the first stream", testbed.UDP(outside, inside, ""))
}

func TestNothingPassesOnTheStrengthOfATrial(t *testing.T) {
	f := start(t, outbound)
	answer := testbed.UDP(outside, inside, "!")
	f.order(handshake(inside, outside)...)
	must(t, f.Try(wire.Digest{1}, f.jobs(packetRequest(seen(testbed.UDP(inside, outside, "?"))), markRequest())))
	if f.query(answer) != orderFirst || f.query(segment(outside, inside, ack)) != pass {
		t.Error("a connection on trial counted, or held up an older one")
	}
	must(t, f.Try(wire.Digest{2}, f.jobs(rulesRequest(compile(t, "pass")))))
	if f.query(answer) != orderFirst {
		t.Error("rules on trial counted")
	}
	f.order()
	f.expect(drop, "after the trials are taken back", answer)
	if f.Mark[len(f.Mark)-1]++; f.ask(seen(answer)) != nil {
		t.Error("the service answered for a mark of another history")
	}
}

// One service runs on, and the other is restarted from every checkpoint.
func TestARestartedFirewallGoesOnExactly(t *testing.T) {
	steady, restarted := start(t, outbound), start(t, outbound)
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 10 {
		var packets [][]byte
		for range 500 {
			ends := []netip.AddrPort{netip.AddrPortFrom(inside.Addr(), uint16(random.IntN(100))), outside}
			if random.IntN(2) == 0 {
				slices.Reverse(ends)
			}
			flags := []byte{syn, syn, syn | ack, ack, ack, ack, fin | ack, rst}[random.IntN(8)]
			packets = append(packets, segment(ends[0], ends[1], flags), testbed.UDP(ends[0], ends[1], ""))
		}
		pause := time.Duration(random.IntN(50)) * time.Second
		for _, f := range []*fixture{steady, restarted} {
			f.now += pause
			f.order(packets...)
		}
		if !bytes.Equal(steady.flush(), restarted.flush()) || restarted.Established == 0 {
			t.Fatalf("round %d: %+v and %+v", round, steady.Counts, restarted.Counts)
		}
		restarted.Stop()
	}
}
