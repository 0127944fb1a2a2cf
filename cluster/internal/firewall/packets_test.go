package firewall

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"mvee/cluster/internal/firewall/testbed"
)

func patched(packet []byte, offset int, bytes ...byte) []byte {
	packet = slices.Clone(packet)
	copy(packet[offset:], bytes)
	return packet
}

func withOptions(packet []byte, options ...byte) []byte {
	longer := slices.Insert(slices.Clone(packet), 20, options...)
	return patched(longer, 0, byte(0x45+len(options)/4), 0, 0, byte(len(longer)))
}

func TestBadPacketsAreDroppedWhateverTheRules(t *testing.T) {
	f := start(t, "pass")
	tcp, udp, udp6 := segment(inside, outside, syn), testbed.UDP(inside, outside, "data"), testbed.UDP(inside6, outside6, "data")
	routed := testbed.Extend(testbed.Extend(udp6, unix.IPPROTO_DSTOPTS), unix.IPPROTO_ROUTING, 4, 0)
	extended := testbed.Extend(routed, unix.IPPROTO_HOPOPTS)
	for _, good := range [][]byte{tcp, udp, udp6, extended, withOptions(udp, 1, 148, 2, 0), patched(tcp, 33, 0xc2)} {
		if f.query(good) != orderFirst {
			t.Errorf("refused % x", good)
		}
		for size := range len(good) - 4 {
			if cut := (Packet{Length: uint32(len(good)), Start: good[:size]}); verdict(f.ask(cut)).action() != drop {
				t.Errorf("judged only %d bytes of % x", size, good)
			}
		}
	}
	f.order(handshake(inside, outside)...)
	for what, bad := range map[string][]byte{
		"version 5":                    patched(udp, 0, 0x55),
		"a short IPv4 header":          patched(udp, 0, 0x44),
		"a wrong length":               patched(udp, 3, 200),
		"a length of 0":                patched(udp6, 4, 0, 0),
		"a first fragment":             patched(udp, 6, 0x20),
		"a later fragment":             patched(udp, 7, 1),
		"an IPv6 fragment":             testbed.Extend(udp6, unix.IPPROTO_FRAGMENT, 0, 1),
		"a source route":               withOptions(udp, 1, 131, 3, 4),
		"an option of length 0":        withOptions(udp, 7, 0, 0, 0),
		"segments left":                testbed.Extend(udp6, unix.IPPROTO_ROUTING, 0, 1),
		"late hop-by-hop options":      testbed.Extend(testbed.Extend(udp6, unix.IPPROTO_HOPOPTS), unix.IPPROTO_DSTOPTS),
		"headers beyond what is seen":  testbed.Extend(udp6, unix.IPPROTO_DSTOPTS, make([]byte, copiedBytes)...),
		"mapped addresses":             segment(at("[::ffff:192.0.2.2]:1000"), at("[::ffff:198.51.100.2]:80"), ack),
		"ICMP in IPv6":                 patched(udp6, 6, unix.IPPROTO_ICMP),
		"a packet to its own source":   segment(inside, inside, syn),
		"a wrong UDP length":           patched(udp, 25, 7),
		"a short TCP header":           patched(tcp, 32, 4<<4),
		"a TCP header beyond its data": patched(tcp, 32, 6<<4),
		"SYN with FIN":                 segment(inside, outside, syn|fin),
		"SYN with RST":                 segment(inside, outside, syn|rst|ack),
		"FIN alone":                    segment(inside, outside, fin),
		"no flags":                     segment(inside, outside, 0),
	} {
		if f.query(bad) != drop || action(f.order(bad)[0].Reply[0]) != drop {
			t.Error("did not drop: ", what)
		}
	}
	joined := Packet{Length: 100_000, Start: patched(segment(inside, outside, ack), 2, 0, 0)}
	if verdict(f.ask(joined)).action() != pass {
		t.Error("dropped segments that the kernel had joined")
	}
}

func TestExtensionHeadersHideNoPort(t *testing.T) {
	f := start(t, "drop tcp to port 80\npass")
	f.expect(drop, "a hidden SYN", testbed.Extend(segment(inside6, outside6, syn), unix.IPPROTO_DSTOPTS, make([]byte, 100)...))
}

func TestOtherProtocolsAreTrackedByAddress(t *testing.T) {
	f := start(t, "pass established\npass 47 from 192.0.2.2")
	back := testbed.IP(outside.Addr(), inside.Addr(), 47, nil)
	f.expect(drop, "from outside", back)
	f.expect(orderFirst, "from inside", testbed.IP(inside.Addr(), outside.Addr(), 47, nil))
	f.expect(passThenOrder, "the answer", back)
	f.expect(drop, "another protocol", testbed.IP(outside.Addr(), inside.Addr(), 50, nil))
}

func TestRandomRulesMeanWhatTheySay(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	address := func() netip.Addr {
		return ip(fmt.Sprintf([]string{"10.0.0.%d", "fd00::%x"}[random.IntN(2)], random.IntN(32)))
	}
	type modelRule struct {
		passes    bool
		sources   []netip.Prefix
		low, high uint16
	}
	f, passed := start(t, ""), 0
	for range 30 {
		var model []modelRule
		var text strings.Builder
		for range 6 {
			rule := modelRule{passes: random.IntN(2) == 0, low: uint16(random.IntN(10)), high: uint16(10 + random.IntN(10))}
			var names []string
			for range 1 + random.IntN(5) {
				host := address()
				prefix, _ := host.Prefix(host.BitLen() - []int{0, 1, 2, 3, 4, host.BitLen()}[random.IntN(6)])
				rule.sources, names = append(rule.sources, prefix), append(names, prefix.String())
			}
			model = append(model, rule)
			fmt.Fprintf(&text, "%s udp from %s to port %d-%d\n", map[bool]string{true: "pass", false: "drop"}[rule.passes],
				strings.Join(names, ", "), rule.low, rule.high)
		}
		f.load(text.String())
		for range 50 {
			from, port := address(), uint16(random.IntN(22))
			first := slices.IndexFunc(model, func(rule modelRule) bool {
				return port >= rule.low && port <= rule.high &&
					slices.ContainsFunc(rule.sources, func(p netip.Prefix) bool { return p.Contains(from) })
			})
			found := f.query(testbed.UDP(netip.AddrPortFrom(from, 99), netip.AddrPortFrom(from, port), "")) == orderFirst
			if found != (first >= 0 && model[first].passes) {
				t.Fatalf("from %v to port %d: passes is %v under\n%s", from, port, found, &text)
			}
			if found {
				passed++
			}
		}
	}
	if passed < 100 {
		t.Error("too few packets passed to tell: ", passed)
	}
}

func TestMalformedRulesLeaveTheOldOnes(t *testing.T) {
	f := start(t, outbound)
	compiled := compile(t, "drop from 10.0.0.1")
	if Load(t.Context(), f, compiled[:len(compiled)-1]) == nil {
		t.Error("the service took a truncated rule")
	}
	f.expect(orderFirst, "a SYN", segment(inside, outside, syn))
}
