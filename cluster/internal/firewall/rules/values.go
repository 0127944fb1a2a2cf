package rules

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"
)

// value is a big-endian number. An IPv4 address is mapped to ::ffff:0:0/96.
type value [16]byte

type span struct{ first, last value }

// ranges is nil where a rule does not test the field.
type ranges []span

const (
	ipv4 = 1 << iota
	ipv6
)

var mapped = netipx.RangeOfPrefix(netip.MustParsePrefix("::ffff:0:0/96"))

func (v value) compare(other value) int { return bytes.Compare(v[:], other[:]) }

func number(n uint16) (v value) {
	binary.BigEndian.PutUint16(v[len(v)-2:], n)
	return v
}

func only(n uint16) ranges { return ranges{{number(n), number(n)}} }

func between(first, last netip.Addr) span { return span{first.As16(), last.As16()} }

// merged ascends, and has no overlap.
func (r ranges) merged() (result ranges) {
	for _, next := range slices.SortedFunc(slices.Values(r), func(a, b span) int { return a.first.compare(b.first) }) {
		if len(result) == 0 || result[len(result)-1].last.compare(next.first) < 0 {
			result = append(result, next)
		} else if previous := &result[len(result)-1]; previous.last.compare(next.last) < 0 {
			previous.last = next.last
		}
	}
	return result
}

// within tells whether protocols are named, and all are among these.
func (r ranges) within(protocols ...uint16) bool {
	return r != nil && !slices.ContainsFunc(r, func(s span) bool {
		return !slices.ContainsFunc(protocols, func(protocol uint16) bool { return s.first == number(protocol) })
	})
}

func (r ranges) families() (found int) {
	for _, addresses := range r {
		if netip.AddrFrom16(addresses.first).Is4In6() {
			found |= ipv4
		} else {
			found |= ipv6
		}
	}
	return cmp.Or(found, ipv4|ipv6)
}

func parseProtocol(text string) (ranges, error) {
	if known, found := protocolNumbers[strings.ToLower(text)]; found {
		return only(known), nil
	}
	parsed, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return nil, fmt.Errorf("%.40q is not a protocol: write tcp, udp, icmp, icmpv6 or a number up to 255", text)
	}
	// The service looks through these to the protocol that they carry.
	if slices.Contains([]uint64{0, 43, 44, 60}, parsed) {
		return nil, fmt.Errorf("%d is an IPv6 extension header, which rules cannot test", parsed)
	}
	return only(uint16(parsed)), nil
}

// numbers parses N or N-M.
func numbers(what string, limit uint64) func(string) (ranges, error) {
	return func(text string) (ranges, error) {
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 64)
		last, lastErr := strconv.ParseUint(to, 10, 64)
		if firstErr != nil || lastErr != nil || first > last || last > limit {
			return nil, fmt.Errorf("%.40q is not a %s: write a number up to %d, or a range LOW-HIGH", text, what, limit)
		}
		return ranges{{number(uint16(first)), number(uint16(last))}}, nil
	}
}

func parseAddresses(text string) (ranges, error) {
	if strings.EqualFold(text, "any") {
		return append(spansOf(netipx.RangeOfPrefix(netip.MustParsePrefix("::/0"))), between(mapped.From(), mapped.To())), nil
	}
	found, err := parseAddressRange(text)
	if err != nil {
		return nil, err
	}
	if found.From().Is4In6() || found.To().Is4In6() && !strings.Contains(text, "/") {
		return nil, fmt.Errorf("%.60q is an IPv4 address in IPv6 form; write it as IPv4", text)
	}
	return spansOf(found), nil
}

func parseAddressRange(text string) (found netipx.IPRange, err error) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		if prefix != prefix.Masked() {
			return found, fmt.Errorf("%v has bits set beyond its length; write %v for the network or %v for the host",
				prefix, prefix.Masked(), prefix.Addr())
		}
		return netipx.RangeOfPrefix(prefix), nil
	}
	both := text
	if !strings.Contains(text, "-") {
		both = text + "-" + text
	}
	if found, err = netipx.ParseIPRange(both); err != nil || strings.Contains(text, "%") {
		return found, fmt.Errorf("%.100q is not an address, ADDRESS/LENGTH, LOW-HIGH or any", text)
	}
	return found, nil
}

// spansOf keeps a wide IPv6 range from covering the mapped addresses.
func spansOf(addresses netipx.IPRange) (spans ranges) {
	var builder netipx.IPSetBuilder
	builder.AddRange(addresses)
	builder.RemoveRange(mapped)
	set, _ := builder.IPSet() // both ranges are valid
	for _, part := range set.Ranges() {
		spans = append(spans, between(part.From(), part.To()))
	}
	return spans
}
