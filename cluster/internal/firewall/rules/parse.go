package rules

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

const (
	icmp   = 1
	tcp    = 6
	udp    = 17
	icmpv6 = 58

	echoRequest   = 8
	echoRequestV6 = 128
)

var (
	protocolNumbers = map[string]uint16{"icmp": icmp, "tcp": tcp, "udp": udp, "icmpv6": icmpv6}
	spacedComma     = regexp.MustCompile(`[\s\pZ]*,[\s\pZ]*`)
)

// words is the rest of a line.
type words []string

func (w *words) accept(keyword string) bool {
	found := len(*w) > 0 && strings.EqualFold((*w)[0], keyword)
	if found {
		*w = (*w)[1:]
	}
	return found
}

// list reads the items after a keyword, if that is next.
func (w *words) list(keyword string, parseItem func(string) (ranges, error)) (ranges, error) {
	if !w.accept(keyword) {
		return nil, nil
	}
	if len(*w) == 0 {
		return nil, fmt.Errorf("the line ends after %q", keyword)
	}
	return w.items(parseItem)
}

func (w *words) items(parseItem func(string) (ranges, error)) (all ranges, err error) {
	for item := range strings.SplitSeq((*w)[0], ",") {
		parsed, err := parseItem(item)
		if err != nil {
			return nil, err
		}
		all = append(all, parsed...)
	}
	*w = (*w)[1:]
	return all, nil
}

// end reads: keyword [ADDRESSES] [port PORTS]
func (w *words) end(keyword string) (addresses, ports ranges, err error) {
	if len(*w) > 1 && strings.EqualFold((*w)[1], "port") {
		if !w.accept(keyword) {
			return nil, nil, nil
		}
	} else if addresses, err = w.list(keyword, parseAddresses); addresses == nil {
		return nil, nil, err
	}
	ports, err = w.list("port", numbers("port", math.MaxUint16))
	return addresses, ports, err
}

func (w words) startsWithAny(keywords ...string) bool {
	return len(w) > 0 && slices.Contains(keywords, strings.ToLower(w[0]))
}

// parseLine reads: pass|drop [established] [PROTOCOLS [type TYPES] | ping] [from END] [to END]
func parseLine(line string) (_ []rule, err error) {
	line, _, _ = strings.Cut(line, "#")
	rest := words(strings.Fields(spacedComma.ReplaceAllString(line, ",")))
	var parsed rule
	switch {
	case len(rest) == 0:
		return nil, nil
	case rest.accept("pass"):
		parsed.flags = passes
	case !rest.accept("drop"):
		return nil, fmt.Errorf(`a rule starts with "pass" or "drop", not %.40q`, rest[0])
	}
	if rest.accept("established") {
		parsed.flags |= established
	}
	ping := rest.accept("ping")
	if !ping && len(rest) > 0 && !rest.startsWithAny("from", "to", "port", "type") {
		if parsed.protocols, err = rest.items(parseProtocol); err != nil {
			return nil, err
		}
	}
	types, err := rest.list("type", numbers("type", math.MaxUint8))
	if err != nil {
		return nil, err
	}
	if parsed.sources, parsed.sourcePorts, err = rest.end("from"); err != nil {
		return nil, err
	}
	if parsed.destinations, parsed.portsOrTypes, err = rest.end("to"); err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%.40q is out of place; a rule is: pass|drop [established] [PROTOCOLS] "+
			"[from [ADDRESSES] [port PORTS]] [to [ADDRESSES] [port PORTS]]", rest[0])
	}
	if err := parsed.check(types); err != nil {
		return nil, err
	}
	if ping {
		return []rule{parsed.ofType(only(icmp), only(echoRequest)), parsed.ofType(only(icmpv6), only(echoRequestV6))}, nil
	}
	if types != nil {
		parsed = parsed.ofType(parsed.protocols, types)
	}
	return []rule{parsed}, nil
}

func (r rule) ofType(protocols, types ranges) rule {
	r.protocols, r.portsOrTypes = protocols, types
	return r
}

// check refuses a rule that cannot mean what it seems to.
func (r rule) check(types ranges) error {
	switch {
	case (r.sourcePorts != nil || r.portsOrTypes != nil) && !r.protocols.within(tcp, udp):
		return errors.New("a rule with a port needs the protocol tcp, udp or tcp,udp")
	case types != nil && !r.protocols.within(icmp) && !r.protocols.within(icmpv6):
		return errors.New("a rule with a type needs either the protocol icmp or icmpv6")
	}
	families := r.sources.families() & r.destinations.families()
	switch {
	case families == 0:
		return errors.New("no packet goes between an IPv4 and an IPv6 address")
	case families == ipv6 && r.protocols.within(icmp):
		return errors.New("icmp is for IPv4; with IPv6 addresses write icmpv6 or ping")
	case families == ipv4 && r.protocols.within(icmpv6):
		return errors.New("icmpv6 is for IPv6; with IPv4 addresses write icmp or ping")
	}
	return nil
}
