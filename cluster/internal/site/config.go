// Package site reads and creates a cluster's folder: its configuration and its long-term keys.
package site

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"

	"mvee/cluster/internal/wire"
)

const (
	MinReplicas = 6
	MaxReplicas = 64
	MinEpoch    = time.Second

	DefaultEvictAfter = 5 * time.Minute
	defaultProbeLoad  = 10_000
)

// Config is the public description of a cluster, the same on every host.
type Config struct {
	Versioned
	ID      wire.Digest `json:"id"`
	Service wire.Digest `json:"service"`
	// Gateway names the protocol that the service's clients speak. Empty means Redis.
	Gateway string `json:"gateway,omitempty"`
	// The replicas compute with Epoch, so every host must have the same value.
	Epoch        Duration   `json:"epoch"`
	SlowRecovery Duration   `json:"slow_recovery"`
	Clients      []wire.Key `json:"clients"`
	Admins       []wire.Key `json:"admins,omitempty"`
	Random       Random     `json:"random,omitempty"`
	EvictAfter   Duration   `json:"evict_after,omitempty"`
	ProbeLoad    int        `json:"probe_load,omitempty"`
	// Hosts has the founding hosts. Each starts with the seat of its own number.
	Hosts []Host `json:"hosts"`

	// Group comes from group.json.
	Group wire.Group `json:"-" cbor:"group"`
}

// Random is the source of the service's random values.
type Random string

const (
	Collective Random = "collective" // also when none is named
	Coin       Random = "coin"
)

// Host is the place of one replica. Its index in Config.Hosts is the replica's slot.
type Host struct {
	ControllerKey     wire.Key      `json:"controller_key"`
	ControllerAddress string        `json:"controller_address"`
	ReplicaAddress    string        `json:"replica_address"`
	EngineAddress     string        `json:"engine_address"`
	First             wire.Identity `json:"first_identity"`
}

// Site is a cluster's folder.
type Site struct {
	Config
	Dir string
}

// Load reads and checks a folder's configuration.
func Load(dir string) (*Site, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	site := &Site{Dir: absolute}
	if err := ReadJSON(site.configFile(), &site.Config); err != nil {
		return nil, fmt.Errorf("%s is not a usable cluster folder: %w", dir, err)
	}
	if err := site.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", site.configFile(), err)
	}
	return site, site.loadGroup()
}

func (c *Config) checkSettings() error {
	if err := checkShape(len(c.Hosts), time.Duration(c.Epoch)); err != nil {
		return err
	}
	if c.SlowRecovery <= 0 {
		return errors.New("slow_recovery must be positive")
	}
	if c.Random != "" && c.Random != Collective && c.Random != Coin {
		return fmt.Errorf("the random values are %q or %q, not %q", Collective, Coin, c.Random)
	}
	if c.EvictAfter != 0 && c.EvictAfter < Duration(time.Second) {
		return fmt.Errorf("a host is evicted after at least 1s, not %v", time.Duration(c.EvictAfter))
	}
	if c.ProbeLoad < 0 {
		return errors.New("probe_load must be positive")
	}
	return nil
}

func (c *Config) check() error {
	if err := c.checkSettings(); err != nil {
		return err
	}
	used := map[string]bool{}
	for slot, host := range c.Hosts {
		for _, address := range []string{host.ControllerAddress, host.ReplicaAddress, host.EngineAddress} {
			if name, _, err := net.SplitHostPort(address); err != nil || name == "" {
				return fmt.Errorf("host %d: %q is not HOST:PORT", slot, address)
			}
			if used[address] {
				return fmt.Errorf("host %d: %s is used twice", slot, address)
			}
			used[address] = true
		}
		if first, _ := c.ControllerSlot(host.ControllerKey); first != slot {
			return fmt.Errorf("hosts %d and %d have the same controller key", first, slot)
		}
	}
	return nil
}

func checkShape(replicas int, epoch time.Duration) error {
	if replicas < MinReplicas || replicas > MaxReplicas {
		return fmt.Errorf("a cluster has %d to %d replicas, not %d", MinReplicas, MaxReplicas, replicas)
	}
	if epoch < MinEpoch {
		return fmt.Errorf("an epoch lasts at least %v, not %v", MinEpoch, epoch)
	}
	return nil
}

// Faults is t: how many replicas may be faulty while another is being refreshed.
func (c *Config) Faults() int { return (len(c.Hosts) - 3) / 3 }

// CommitQuorum is how many votes commit a block while one replica is out.
func (c *Config) CommitQuorum() int { return 2*(len(c.Hosts)-1)/3 + 1 }

// ReadQuorum is how many replicas must agree on an unordered read: so many that an honest one of them has voted
// for any committed block.
func (c *Config) ReadQuorum() int { return len(c.Hosts) - c.CommitQuorum() + c.Faults() + 1 }

// ControllerSlot finds the founding host that has this key.
func (c *Config) ControllerSlot(key wire.Key) (int, bool) {
	slot := slices.IndexFunc(c.Hosts, func(host Host) bool { return host.ControllerKey == key })
	return slot, slot >= 0
}

// IsClient tells whether the key may send requests to the service, and use the store.
func (c *Config) IsClient(key wire.Key) bool { return slices.Contains(c.Clients, key) }

// IsAdmin tells whether the key may add and remove hosts.
func (c *Config) IsAdmin(key wire.Key) bool { return slices.Contains(c.Admins, key) }

// EvictionDelay is how long a prober must miss a host before it says so.
func (c *Config) EvictionDelay() time.Duration {
	return cmp.Or(time.Duration(c.EvictAfter), DefaultEvictAfter)
}

// ProbeInterval is the time between two probes of one host by one prober.
func (c *Config) ProbeInterval() time.Duration { return c.EvictionDelay() / 4 }

// ProbesPerGroup is how many members the group or one committee watches.
func (c *Config) ProbesPerGroup() int { return cmp.Or(c.ProbeLoad, defaultProbeLoad) }

// Rotation is the time in which every replica, and every storage server, is refreshed once.
func (c *Config) Rotation() time.Duration {
	return time.Duration(c.Epoch) * time.Duration(len(c.Hosts))
}

func (s *Site) configFile() string { return filepath.Join(s.Dir, "cluster.json") }

// ServiceFile is the program that each controller diversifies. It never runs itself.
func (s *Site) ServiceFile() string { return filepath.Join(s.Dir, "service") }

// Duration is written as in "30s".
type Duration time.Duration

func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
