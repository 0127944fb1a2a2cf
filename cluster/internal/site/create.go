package site

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"mvee/cluster/internal/durable"
	"mvee/cluster/internal/wire"
)

const (
	defaultPort  = 7400
	portsPerHost = 3
	// A server has one more, for its objects.
	portsPerServer = portsPerHost + 1
)

// Plan describes a new cluster.
type Plan struct {
	Service    []byte // a program built with mvee-cc
	Gateway    string
	Random     Random
	EvictAfter time.Duration
	Epoch      time.Duration
	Replicas   int
	Hosts      []string // HOST or HOST:PORT for each replica; all on loopback if empty
	Mvee       string   // the command that the systemd units run
}

// Create makes a cluster's folder, which must not exist or be empty.
func Create(dir string, plan Plan) (*Site, error) {
	if err := checkShape(plan.Replicas, plan.Epoch); err != nil {
		return nil, err
	}
	hosts, err := plan.addresses()
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty", dir)
	}
	site := &Site{Dir: absolute,
		Versioned: currentVersion, ID: wire.Random(), Service: wire.Hash(plan.Service), Gateway: plan.Gateway,
		Epoch: Duration(plan.Epoch), SlowRecovery: Duration(30 * time.Second), Hosts: hosts,
		Random: plan.Random, EvictAfter: Duration(plan.EvictAfter)}
	if err := site.checkSettings(); err != nil {
		return nil, err
	}
	if err := site.populate(plan); err != nil {
		return nil, err
	}
	return site, site.SaveConfig()
}

func (s *Site) populate(plan Plan) error {
	for slot := range s.Hosts {
		record, err := s.ReplicaBerth(slot).NewGeneration(1)
		if err != nil {
			return err
		}
		s.Hosts[slot].First = record.Identity()
		if s.Hosts[slot].ControllerKey, err = newKey(s.controllerKeyFile(slot)); err != nil {
			return err
		}
	}
	client, err := newKey(s.clientKeyFile())
	s.Clients = []wire.Key{client}
	return errors.Join(err, s.Appoint(), durable.WriteFile(s.ServiceFile(), plan.Service, 0o644), s.writeUnits(plan.Mvee))
}

func (p Plan) addresses() ([]Host, error) {
	places := p.Hosts
	if len(places) == 0 {
		first, err := freePorts(portsPerHost*p.Replicas, nil)
		if err != nil {
			return nil, err
		}
		for slot := range p.Replicas {
			places = append(places, fmt.Sprint("127.0.0.1:", first+portsPerHost*slot))
		}
	}
	if len(places) != p.Replicas {
		return nil, fmt.Errorf("%d hosts are named for %d replicas", len(places), p.Replicas)
	}
	hosts := make([]Host, len(places))
	used := map[string]bool{}
	for slot, place := range places {
		name, port, err := parsePlace(place, portsPerHost)
		if err != nil {
			return nil, err
		}
		host := &hosts[slot]
		for offset, address := range []*string{&host.ControllerAddress, &host.ReplicaAddress, &host.EngineAddress} {
			*address = net.JoinHostPort(name, strconv.Itoa(port+offset))
			if used[*address] {
				return nil, fmt.Errorf("two hosts would use %s: each needs %d ports in a row", *address, portsPerHost)
			}
			used[*address] = true
		}
	}
	return hosts, nil
}

func parsePlace(place string, ports int) (name string, port int, err error) {
	if _, err := netip.ParseAddr(place); err == nil || place != "" && !strings.Contains(place, ":") {
		return place, defaultPort, nil
	}
	name, digits, err := net.SplitHostPort(place)
	if err != nil || name == "" {
		return "", 0, fmt.Errorf("host %q is not HOST or HOST:PORT", place)
	}
	if port, err = strconv.Atoi(digits); err != nil || port < 1 || port > 1<<16-ports {
		return "", 0, fmt.Errorf("host %q needs a port from 1 to %d", place, 1<<16-ports)
	}
	return name, port, nil
}

// freePorts looks below the range that the kernel hands to outgoing connections, which could take a port while
// its replica restarts.
func freePorts(count int, reserved map[int]bool) (first int, err error) {
search:
	for range 100 {
		first = 10000 + rand.IntN(20000)
		for port := first; port < first+count; port++ {
			if reserved[port] {
				continue search
			}
			var listener net.Listener
			if listener, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err != nil {
				continue search
			}
			listener.Close()
		}
		return first, nil
	}
	return 0, fmt.Errorf("found no %d free ports on loopback: %w", count, err)
}
