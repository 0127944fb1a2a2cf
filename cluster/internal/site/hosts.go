package site

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"mvee/cluster/internal/wire"
)

const hostDirPrefix = "host-"

// HostDir holds what is private to one host.
func (s *Site) HostDir(host int) string { return filepath.Join(s.Dir, fmt.Sprint(hostDirPrefix, host)) }

// Founders returns the first seats.
func (c *Config) Founders() (places []wire.Place) {
	for number, host := range c.Hosts {
		places = append(places, wire.Place{ID: wire.HostID(number), Key: host.ControllerKey})
	}
	return places
}

// HostAt returns a member's addresses.
func (c *Config) HostAt(place wire.Place) Host {
	if int(place.ID) < len(c.Hosts) {
		return c.Hosts[place.ID]
	}
	return Host{ControllerKey: place.Key, ControllerAddress: place.Address,
		ReplicaAddress: laterPort(place.Address, 1), EngineAddress: laterPort(place.Address, 2)}
}

// StoreAddress is where a server's objects are.
func StoreAddress(place wire.Place) string { return laterPort(place.Address, portsPerHost) }

func laterPort(address string, offset int) string {
	name, port, _ := parsePlace(address, portsPerServer)
	return net.JoinHostPort(name, strconv.Itoa(port+offset))
}

var hostName = regexp.MustCompile(`^[\w.:-]{1,253}$`)

// IsServerAddress tells whether the text is a name and the first of a server's ports.
func IsServerAddress(address string) bool {
	name, _, err := parsePlace(address, portsPerServer)
	return err == nil && hostName.MatchString(name) && laterPort(address, 0) == address
}

// serverFile lets a server start before it has heard from the cluster.
type serverFile struct {
	Versioned
	wire.Place
}

func (s *Site) serverFile(host int) string { return filepath.Join(s.HostDir(host), "server.json") }

// Place describes a founding host, or a server whose folder is here.
func (s *Site) Place(host int) (wire.Place, error) {
	if host >= 0 && host < len(s.Hosts) {
		return s.Founders()[host], nil
	}
	var file serverFile
	err := ReadJSON(s.serverFile(host), &file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("there is no host %d: this cluster has hosts 0 to %d, and the servers whose folders are in %s",
			host, len(s.Hosts)-1, s.Dir)
	case err == nil && (int(file.ID) != host || !IsServerAddress(file.Address)):
		err = fmt.Errorf("%s does not hold the number and HOST:PORT of host %d", s.serverFile(host), host)
	}
	return file.Place, err
}

// LocalHosts returns the founding hosts whose folders are here, and the servers here that are on loopback, but
// for those that the caller knows.
func (s *Site) LocalHosts(known map[int]bool) (hosts []int) {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		host, err := strconv.Atoi(strings.TrimPrefix(entry.Name(), hostDirPrefix))
		if err != nil || known[host] || entry.Name() != filepath.Base(s.HostDir(host)) {
			continue
		}
		place, err := s.Place(host)
		if address, _ := netip.ParseAddrPort(place.Address); err == nil && (place.Address == "" || address.Addr().IsLoopback()) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// PlanServers chooses the addresses of new servers: the named ones, or else so many on loopback.
func (c *Config) PlanServers(names []string, count int, members []wire.Place) (addresses []string, err error) {
	used, reserved := map[string]bool{}, map[int]bool{}
	claim := func(place wire.Place) error {
		host := c.HostAt(place)
		needed := []string{host.ControllerAddress, host.ReplicaAddress, host.EngineAddress}
		if place.Address != "" {
			needed = append(needed, StoreAddress(place))
		}
		for _, address := range needed {
			if used[address] {
				return fmt.Errorf("two hosts would use %s: a server needs %d ports in a row", address, portsPerServer)
			}
			_, port, _ := parsePlace(address, 1)
			used[address], reserved[port] = true, true
		}
		return nil
	}
	for _, place := range members {
		claim(place)
	}
	if len(names) == 0 {
		first, err := freePorts(portsPerServer*count, reserved)
		if err != nil {
			return nil, err
		}
		for index := range count {
			names = append(names, fmt.Sprint("127.0.0.1:", first+portsPerServer*index))
		}
	}
	for _, given := range names {
		name, port, err := parsePlace(given, portsPerServer)
		if err != nil {
			return nil, err
		}
		address := net.JoinHostPort(name, strconv.Itoa(port))
		if !IsServerAddress(address) {
			return nil, fmt.Errorf("host %q is not HOST or HOST:PORT", given)
		}
		if err := claim(wire.Place{ID: wire.HostID(len(c.Hosts)), Address: address}); err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// NewServer makes a server's folder and key. It takes over the folder that an addition which failed has left.
func (s *Site) NewServer(host int, address string) (place wire.Place, err error) {
	if _, err := os.Stat(string(s.StoreBerth(host))); err == nil {
		return place, fmt.Errorf("%s belongs to a server that has run", s.HostDir(host))
	}
	if err := os.MkdirAll(s.HostDir(host), 0o700); err != nil {
		return place, err
	}
	place = wire.Place{ID: wire.HostID(host), Address: address}
	// That addition may yet take effect, so its key must stay.
	if earlier, err := s.Place(host); err == nil {
		place.Key = earlier.Key
	} else if place.Key, err = newKey(s.controllerKeyFile(host)); err != nil {
		return place, err
	}
	return place, writeJSON(s.serverFile(host), serverFile{currentVersion, place}, 0o644)
}

type groupFile struct {
	Versioned
	Cluster wire.Digest `json:"cluster"`
	wire.Group
}

func (s *Site) groupFile() string { return filepath.Join(s.Dir, "group.json") }

func (s *Site) loadGroup() error {
	var file groupFile
	switch err := ReadJSON(s.groupFile(), &file); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case file.Cluster != s.ID:
		return fmt.Errorf("%s belongs to another cluster", s.groupFile())
	case file.Certificate != nil && (file.Key == nil || len(file.Certificate.Seats) != len(s.Hosts)):
		return fmt.Errorf("%s has no key, or not one seat for each replica", s.groupFile())
	}
	s.Group = file.Group
	return nil
}

// SaveGroup lets later processes start from what this one has learned.
func (s *Site) SaveGroup(group wire.Group) error {
	return writeJSON(s.groupFile(), groupFile{currentVersion, s.ID, group}, 0o644)
}
